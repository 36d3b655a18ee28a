package report

import (
	"cmp"
	"fmt"
	"strings"
)

// Published is how one thing that a task publishes stands. It is a line of publish --json.
type Published struct {
	ID     string `json:"id,omitempty"` // a batch's item
	Kind   string `json:"kind"`         // pull_request, comment, review or labels
	Action string `json:"action"`       // created, updated, unchanged, closed or skipped
	URL    string `json:"url"`
	DryRun bool   `json:"dry_run,omitempty"` // the action was not taken

	Repo   string `json:"repo,omitempty"`
	Number int    `json:"number,omitempty"`
	Branch string `json:"branch,omitempty"`
	State  string `json:"state,omitempty"` // a pull request's: open, merged or closed

	Reason     string `json:"reason,omitempty"`
	ReasonCode string `json:"reason_code,omitempty"` // set only if the run or publishing failed
	Hint       string `json:"hint,omitempty"`
	ExitCode   int    `json:"exit_code"`
}

// standing is the word for a pull request in a campaign.
func (p Published) standing() string {
	if p.ReasonCode != "" {
		return "failed"
	}
	return oneLine(cmp.Or(p.State, "none"), 20)
}

// Line says on one line what was done, or would be.
func (p Published) Line() string {
	action := p.Action
	switch {
	case p.ExitCode != 0:
		action = "failed"
	case p.DryRun && action != "unchanged":
		action = "would be " + action
	}
	line := strings.ReplaceAll(p.Kind, "_", " ") + " " + action + prefixed("  ", p.URL)
	if p.State != "" && (p.DryRun || p.Action == "skipped") {
		line += " (" + p.State + ")"
	}
	if p.ExitCode == 0 {
		line += prefixed("  ", p.Reason)
	}
	if p.ID != "" {
		line = p.ID + "  " + line
	}
	return Plain(strings.NewReplacer("\n", " ", "\t", " ").Replace(line))
}

// Campaign sums up pull requests, as in "pull requests: 27 open, 2 merged, 0 closed, 1 failed".
func Campaign(all []Published) string {
	counts := map[string]int{}
	for _, p := range all {
		if p.Kind == "pull_request" {
			counts[p.standing()]++
			if p.ReasonCode != "" && p.State == "open" { // it stays open, whatever has failed since
				counts["open"]++
			}
		}
	}
	if len(counts) == 0 {
		return ""
	}
	text := fmt.Sprintf("pull requests: %d open, %d merged, %d closed, %d failed",
		counts["open"], counts["merged"], counts["closed"], counts["failed"])
	if counts["none"] > 0 {
		text += fmt.Sprintf(", %d without one", counts["none"])
	}
	return text
}
