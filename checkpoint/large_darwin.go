package checkpoint

import (
	"errors"
	"os"
)

// cloneFile fails, since macOS can clone only to a name that is not there yet.
func cloneFile(*os.File, int) error { return errors.ErrUnsupported }
