package sandbox

func overlayThenExec(_, _, _, _, _ string, _ []string) error { return errNoOverlay }
