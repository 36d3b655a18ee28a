package confine

import "errors"

// Do fails: there is no Landlock here.
func Do(int, Limits, func() error) error { return errors.ErrUnsupported }
