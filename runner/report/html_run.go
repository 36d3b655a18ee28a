package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/diffrow"
	"agentrun/runner/runlog"
)

const (
	finalDiffRows = 5000
	listedTests   = 200
	patchBytes    = 256 << 20
)

type runPage struct {
	Result                 event.Result
	Title, Status, Verdict string
	Tone                   tone
	Proved, OwnWords       string
	Notes                  []string
	Tests                  []testList
	Next, Output, Version  string
	Facts                  []stat
	Scripted               bool
	Stats                  []stat
	Answer                 []block
	Checks                 []checkView
	Attempts               []attemptView
	Timeline               []momentView
	Diff                   diffView
	Charts                 []chart
}

type diffView struct {
	Files []fileDiff
	Note  string // why there is no more
}

type fileDiff struct {
	Path string
	Rows []diffrow.Row
}

// HTML writes a run as one self-contained page.
func HTML(w io.Writer, run *runlog.Run) error {
	res := run.Result
	started := run.Started()
	message, output := answer(res)
	page := runPage{
		Result: res, Title: oneLine(cmp.Or(res.Task, started.Name), subjectLimit),
		Status: statusTitle(res.Status), Verdict: capitalized(verdict(res)), Tone: statusTone(res.Status),
		Next: nextCommand(res, cmp.Or(res.RunID, run.Dir)), Output: head(output, 1<<20),
		Version: started.Agentrun, Scripted: started.Scripted,
		Proved: describeProof(res), Notes: reviewNotes(res), Tests: testLists(res), OwnWords: ownWords,
		Stats: runStats(res), Diff: finalDiff(run), Attempts: attemptViews(run),
		Checks: checkViews(res, failedChecks(run.Events), 40),
		Facts: []stat{
			{Name: "model", Value: cmp.Or(res.Model, started.Model)},
			{Name: "sandbox", Value: res.Sandbox.Backend},
			{Name: "base", Value: shortCommit(res.BaseCommit)},
			{Name: "started", Value: run.Events[0].Time.UTC().Format("2006-01-02 15:04 MST")},
		},
	}
	for i, tests := range page.Tests {
		if more := len(tests.Names) - listedTests; more > 0 {
			rest := fmt.Sprintf("… and %d more in result.json", more)
			page.Tests[i].Names = append(slices.Clone(tests.Names[:listedTests]), rest)
		}
	}
	if message != "" {
		page.Answer = parseProse(head(message, 1<<20))
	}
	main := threads(run.Events)[0]
	page.Timeline, page.Charts = newTimelineViewer(run).thread(main), charts(main.steps)
	return writePage(w, "run", page)
}

func runStats(res event.Result) []stat {
	files := stat{Name: "Files", Value: strconv.Itoa(len(res.Changes)), Detail: "no changes"}
	if len(res.Changes) > 0 {
		files.Detail = lineCounts(res.Changes...)
	} else if isUnfinished(res) {
		files.Value, files.Detail = "–", "no patch yet"
	}
	checks := stat{"Checks", checksFigure(res).Text, "not verified"}
	if res.Verified {
		checks.Detail = "verified"
	}
	return []stat{
		files, checks,
		{"Steps", strconv.Itoa(res.Steps), spelling.Count(len(res.Denials), "denial")},
		{"Time", millis(res.DurationMS), "start to finish"},
		tokenStat(res.Usage), costStat(res.Usage, ""),
	}
}

func tokenStat(u event.Usage) stat {
	return stat{"Tokens", tokens(u), abbreviate(u.InputTokens) + " in, " + abbreviate(u.OutputTokens) + " out"}
}

func costStat(u event.Usage, detail string) stat {
	switch {
	case detail != "":
	case u.CostUSD == nil && u.Tokens() > 0:
		detail = "no price is set"
	case u.Estimated:
		detail = "estimated"
	case u.CachedInputTokens > 0 && u.InputTokens > 0:
		detail = fmt.Sprintf("%d%% cache hits", 100*u.CachedInputTokens/u.InputTokens)
	}
	return stat{"Cost", cost(u), detail}
}

func finalDiff(run *runlog.Run) diffView {
	patch, err := runlog.ReadPart(run.Dir, runlog.PatchFile, patchBytes)
	switch {
	case isUnfinished(run.Result): // a patch from before a resume would be out of date
		return diffView{Note: "The run has not ended, so it has no patch yet. The timeline shows each step's changes."}
	case errors.Is(err, fs.ErrNotExist):
		return diffView{Note: "The run folder has no diff.patch."}
	case err != nil:
		return diffView{Note: "The patch can't be read: " + err.Error()}
	}
	view := viewDiff(patch, finalDiffRows)
	if view.Note != "" {
		view.Note = "Cut short here; diff.patch has all of it."
	}
	return view
}

func viewDiff(patch []byte, rows int) diffView {
	var view diffView
	for row := range diffrow.All(patch) {
		rows--
		if rows < 0 {
			view.Note = "Cut short here."
			break
		}
		if row.Kind == diffrow.File {
			view.Files = append(view.Files, fileDiff{Path: row.Text})
			continue
		}
		if len(view.Files) == 0 {
			view.Files = []fileDiff{{}}
		}
		row.Text = head(strings.TrimSuffix(row.Text, "\r"), 1000)
		file := &view.Files[len(view.Files)-1]
		file.Rows = append(file.Rows, row)
	}
	return view
}
