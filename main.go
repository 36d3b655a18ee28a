// Agentrun runs a coding agent without anyone watching. See README.md.
package main

import (
	"os"

	"agentrun/runner/cli"
)

func main() {
	os.Exit(cli.Main(os.Args))
}
