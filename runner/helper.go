package runner

import (
	"os"

	"agentrun/sandbox"
)

// A sandbox starts its helpers by running this same program again. Catching those starts here spares every
// program that imports the package from having to: if one forgot, its own main would run in the helper's place.
func init() {
	if code, isHelper := sandbox.Helper(os.Args); isHelper {
		os.Exit(code)
	}
}
