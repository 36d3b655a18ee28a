package cli

import (
	"io"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"agentrun/runner/report"
)

func debugFlag() cli.Flag {
	return switchFlag("debug", "print diagnostics on stderr, with secrets masked")
}

// debugOutput returns what turns a run's diagnostics into lines for people, or nil without --debug.
func debugOutput(c *cli.Context, stderr io.Writer) io.Writer {
	if !c.Bool("debug") {
		return nil
	}
	return zerolog.ConsoleWriter{Out: plainWriter{stderr}, NoColor: true, TimeFormat: "15:04:05.000"}
}

// plainWriter keeps the untrusted text in whole lines from acting on a terminal or a CI system.
type plainWriter struct{ out io.Writer }

func (w plainWriter) Write(lines []byte) (int, error) {
	_, err := io.WriteString(w.out, report.Plain(string(lines)))
	return len(lines), err
}
