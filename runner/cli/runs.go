package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/runner"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

func runsCommand() *cli.Command {
	return &cli.Command{
		Name: "runs", Usage: "list this workspace's runs, newest first",
		Flags: []cli.Flag{
			workspaceFlag(),
			&cli.BoolFlag{Name: "all", Usage: "list the runs of every workspace", DisableDefaultText: true},
			&cli.BoolFlag{Name: "json", Usage: "print a line of JSON for each run", DisableDefaultText: true},
		},
		Action: runs,
		Subcommands: []*cli.Command{{
			Name: "prune", Usage: "delete old runs, of every workspace unless -C names one",
			Description: "A live run is never deleted. A folder that was named with --out is forgotten, and left where it is.",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "older-than", Value: "30d", Usage: "delete runs that began more than `AGE` ago, such as 12h or 7d"},
				&cli.IntFlag{Name: "keep", Usage: "keep the `N` newest runs of each workspace, however old"},
				&cli.BoolFlag{Name: "dry-run", Usage: "only say what would go", DisableDefaultText: true},
				workspaceFlag(),
			},
			Action: prune,
		}},
	}
}

func runs(c *cli.Context) error {
	if _, err := arguments(c, 0, 0); err != nil {
		return err
	}
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	found := 0
	for entry := range runlog.List {
		if entry.Workspace != workspace && !c.Bool("all") {
			continue
		}
		if found++; c.Bool("json") {
			line, _ := json.Marshal(struct {
				Dir       string    `json:"dir"`
				Workspace string    `json:"workspace"`
				Started   time.Time `json:"started"`
				event.Result
			}{entry.Dir, entry.Workspace, entry.Started, entry.Result})
			fmt.Printf("%s\n", report.JSONLine(line))
			continue
		}
		if found == 1 {
			fmt.Fprintln(table, "RUN\tSTARTED\tSTATUS\tFILES\tTASK\tWORKSPACE")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", oneLine(entry.ID), entry.Started.Local().Format("2006-01-02 15:04"),
			oneLine(string(entry.Result.Status)), len(entry.Result.Changes), oneLine(entry.Result.Task), oneLine(entry.Workspace))
	}
	if found == 0 && !c.Bool("json") && !c.Bool("all") {
		fmt.Fprintln(os.Stderr, "no run has worked here; --all lists those of every workspace")
	}
	return table.Flush()
}

func prune(c *cli.Context) error {
	if _, err := arguments(c, 0, 0); err != nil {
		return err
	}
	age, err := parseAge(c.String("older-than"))
	if err != nil || age < 0 || c.Int("keep") < 0 {
		return usage("write --older-than 7d or 12h, and --keep 10", "--older-than or --keep is not a usable amount")
	}
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return err
	}
	var doomed []string
	seen := map[string]int{}
	for entry := range runlog.List {
		seen[entry.Workspace]++
		if time.Since(entry.Started) > age && seen[entry.Workspace] > c.Int("keep") && !runlog.Live(entry.Dir) &&
			(!c.IsSet("C") || entry.Workspace == workspace) {
			doomed = append(doomed, entry.ID)
		}
	}
	if !c.IsSet("C") { // an hour's grace, for a run that is just starting
		doomed = append(doomed, runlog.Strays(time.Now().Add(-max(age, time.Hour)))...)
	}
	for _, id := range doomed {
		if c.Bool("dry-run") {
			say("would delete %s", oneLine(id))
		} else if err := runlog.Remove(id); err != nil {
			return event.End(event.EnvironmentError, "prune_failed", "%v", err)
		} else {
			say("deleted %s", oneLine(id))
		}
	}
	return nil
}

// parseAge is time.ParseDuration, with days.
func parseAge(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
