package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/task"
	"agentrun/sandbox"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "try this host's sandboxes, and a task's key, endpoint and servers", ArgsUsage: "[TASK]",
		Description: "With a task, it makes one tiny request to each model, and exits as a run would.",
		Flags:       taskFlags(),
		Action:      doctor,
	}
}

func doctor(c *cli.Context) error {
	flags := slices.DeleteFunc(c.LocalFlagNames(), func(name string) bool { return name == "policy" })
	if c.NArg() == 0 && len(flags) > 0 {
		return usage("name the task", "%s applies to a task", dashed(flags[0]))
	}
	ctx := interruptible(c.Context)
	usable := printHost(sandbox.Doctor(ctx))
	if c.NArg() == 0 {
		if !usable {
			return reason.NoSandbox.End("no sandbox works on this host")
		}
		return nil
	}

	t, opts, err := loadTask(c, c.Args().First(), task.Options{Unbound: true, NoPrompt: true})
	if err != nil {
		return err
	}
	findings, err := runner.Examine(ctx, t, opts)
	if err != nil {
		return err
	}
	code := 0
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", oneLine(t.Name))
	for _, finding := range findings {
		verdict := "ok"
		if finding.Failure != nil {
			verdict, code = "FAILS", cmp.Or(code, finding.Failure.ExitCode())
		}
		printRow(table, verdict, finding.Subject, finding.Detail, finding.Fix)
	}
	return cmp.Or(table.Flush(), exit(code))
}

// printHost reports whether any backend enforces anything.
func printHost(findings []sandbox.Finding) (usable bool) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for i, finding := range findings {
		if i == 0 {
			fmt.Fprintln(table, finding.Backend)
		} else if finding.Backend != findings[i-1].Backend {
			fmt.Fprintln(table, "\n"+finding.Backend)
		}
		verdict := "no"
		if finding.Enforced {
			verdict, usable = "yes", true
		}
		printRow(table, verdict, finding.Guarantee, finding.Detail, finding.Fix)
	}
	return usable
}

func printRow(table *tabwriter.Writer, verdict, subject, detail, fix string) {
	fmt.Fprintf(table, "  %s\t%s\t%s\n", verdict, oneLine(subject), oneLine(detail))
	if fix != "" {
		fmt.Fprintf(table, "\t\tfix: %s\n", oneLine(fix))
	}
}
