// Agentrun runs a coding agent without anyone watching. See README.md.
package main

import (
	"os"

	"agentrun/runner/cli"
	"agentrun/sandbox"
)

func main() {
	if code, isHelper := sandbox.Helper(os.Args); isHelper {
		os.Exit(code)
	}
	os.Exit(cli.Main(os.Args))
}
