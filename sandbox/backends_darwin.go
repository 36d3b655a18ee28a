package sandbox

import "errors"

func nativeBackends() []backend { return []backend{seatbelt{}} }

func selfPath() string { return executable() }

// Only bubblewrap has these helpers.
func listenThenExec(string, []string) error { return errors.ErrUnsupported }
func overlayThenExec([]string) error        { return errors.ErrUnsupported }
