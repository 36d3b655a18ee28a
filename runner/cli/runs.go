package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/batch"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

func runsCommand() *cli.Command {
	return &cli.Command{
		Name: "runs", Usage: "list or sum up this workspace's runs, or those in a folder, newest first",
		ArgsUsage: "[FOLDER]",
		Flags: []cli.Flag{
			workspaceFlag(),
			switchFlag("all", "list the runs of every workspace"),
			switchFlag("json", "print a line of JSON for each run, or for each task"),
			textFlag("since", "only the runs that began after `WHEN`: an age such as 7d, or a date"),
			textFlag("task", "only the runs of the task with this `NAME`"),
			switchFlag("summary", "give each task's runs, success rate, failures and cost"),
		},
		Action: runs,
		Subcommands: []*cli.Command{{
			Name: "prune", Usage: "delete old runs, of every workspace unless -C names one",
			Description: "A live run is never deleted. A folder that was named with --out is forgotten, and left where it is.",
			Flags: []cli.Flag{
				&cli.StringFlag{
					Name: "older-than", Value: "30d", Usage: "delete runs that began more than `AGE` ago, such as 12h or 7d",
				},
				&cli.IntFlag{Name: "keep", Usage: "keep the `N` newest runs of each workspace, however old"},
				switchFlag("dry-run", "only say what would go"),
				workspaceFlag(),
			},
			Action: prune,
		}},
	}
}

func runs(c *cli.Context) error {
	since, err := parseSince(c.String("since"), time.Now())
	if err != nil {
		return usage("write an age such as 7d or 12h, or a date such as 2030-01-31", "--since %q is not a time",
			c.String("since"))
	}
	entries, none, err := runsInScope(c, c.Args().Slice())
	if err != nil {
		return err
	}
	var listed []report.ListedRun
	for _, entry := range entries {
		if entry.Started.Before(since) || c.IsSet("task") && entry.Result.Task != c.String("task") {
			continue
		}
		listed = append(listed, report.ListedRun{
			Dir: entry.Dir, Workspace: entry.Workspace, Started: entry.Started,
			Item: batch.ItemAt(entry.Dir), Result: entry.Result,
		})
	}
	if len(entries) > 0 {
		none = fmt.Sprintf("none of the %d runs matches; --task takes a task's name, as the TASK column has it", len(entries))
	}
	switch asJSON, summary := c.Bool("json"), c.Bool("summary"); {
	case asJSON && summary:
		return report.SummaryJSON(os.Stdout, listed)
	case asJSON:
		return printJSONLines(os.Stdout, listed...)
	case len(listed) == 0:
		fmt.Fprintln(os.Stderr, none)
		return nil
	case summary:
		return report.SummaryTable(os.Stdout, listed)
	}
	return report.RunTable(os.Stdout, listed)
}

// runsInScope returns the runs in a folder, in the workspace or on this machine, and what to say if there are none.
func runsInScope(c *cli.Context, folders []string) (entries []runlog.Entry, none string, err error) {
	if len(folders) > 0 {
		dir, _ := fspath.Real(folders[0])
		if !fspath.IsDir(dir) {
			return nil, "", usage("name a folder of downloaded runs, unpacked", "%s is not a folder", folders[0])
		}
		if c.Bool("all") || c.IsSet("C") {
			return nil, "", usage("leave one out", "--all and -C choose among this machine's runs, not a folder's")
		}
		skipped := func(err error) { fmt.Fprintln(os.Stderr, "skipped: "+oneLine(err.Error())) }
		return runlog.Gather(dir, skipped), "there is no run folder under " + oneLine(folders[0]), nil
	}
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return nil, "", err
	}
	for entry := range runlog.List {
		if entry.Workspace == workspace || c.Bool("all") {
			entry.CountUnfinished()
			entries = append(entries, entry)
		}
	}
	if c.Bool("all") {
		return entries, "there are no runs", nil
	}
	return entries, "no run has worked here; --all lists those of every workspace", nil
}

// parseSince reads an age, a date in the local time zone, or a moment as RFC 3339 has it.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := parseAge(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day, nil
	}
	return time.Parse(time.RFC3339, text)
}

func prune(c *cli.Context) error {
	age, err := parseAge(c.String("older-than"))
	if err != nil || age < 0 || c.Int("keep") < 0 {
		return usage("write --older-than 7d or 12h, and --keep 10", "--older-than or --keep is not a usable amount")
	}
	workspace, err := runner.Folder(c.String("C"))
	if err != nil {
		return err
	}
	var expired []string
	seen := map[string]int{}
	for entry := range runlog.List {
		seen[entry.Workspace]++
		if time.Since(entry.Started) > age && seen[entry.Workspace] > c.Int("keep") && !runlog.Live(entry.Dir) &&
			(!c.IsSet("C") || entry.Workspace == workspace) {
			expired = append(expired, entry.ID)
		}
	}
	if !c.IsSet("C") { // an hour's grace, for a run that is just starting
		expired = append(expired, runlog.Strays(time.Now().Add(-max(age, time.Hour)))...)
	}
	for _, id := range expired {
		if checkout.HasFilesAside(id) {
			say("kept %s: it was killed with files of its workspace set aside; resume it or roll it back", oneLine(id))
		} else if c.Bool("dry-run") {
			say("would delete %s", oneLine(id))
		} else if err := runlog.Remove(id); err != nil {
			return reason.PruneFailed.End("%v", err)
		} else {
			say("deleted %s", oneLine(id))
		}
	}
	if !c.IsSet("C") {
		workspace = ""
	}
	return pruneKeptCopies(workspace, c.Bool("dry-run"))
}

// pruneKeptCopies deletes the copies that isolated runs have kept, however new: they only save time.
func pruneKeptCopies(workspace string, dryRun bool) error {
	for _, dir := range checkout.KeptCopies(workspace) {
		if dryRun {
			say("would delete the kept copy %s", oneLine(dir))
		} else if err := checkout.RemoveKeptCopy(dir); err != nil {
			return reason.PruneFailed.End("%v", err)
		} else {
			say("deleted the kept copy %s", oneLine(dir))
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
