package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

// describeProof says what a verified run has shown, and no more. It is empty for any other run.
func describeProof(res event.Result) string {
	proof := res.Proof
	if proof == nil || !res.Verified {
		return ""
	}
	if proof.Tests.Ran > 0 {
		return describeTests(proof.Tests)
	}
	text := "The checks pass on the baseline plus this patch"
	switch {
	case len(res.Changes) == 0:
		text = "The checks pass"
	case proof.CheckedOn == event.OnWorkspace:
		text = "The checks pass in the folder as the run left it"
	}
	if proof.Before == event.BeforeFailed {
		text += ", and failed before"
	}
	return text + "; only their exit codes were read"
}

func describeTests(tests event.TestCounts) string {
	fixed := slices.Sorted(slices.Values(tests.Fixed))
	added := 0
	for _, name := range tests.Added {
		if _, alsoFixed := slices.BinarySearch(fixed, name); !alsoFixed {
			added++
		}
	}
	var parts []string
	// Only the first part names what is counted.
	add := func(n int, one, many string) {
		count := fmt.Sprint(n)
		if len(parts) == 0 {
			count = spelling.Count(n, "test")
		}
		if n == 1 {
			parts = append(parts, count+" "+one)
		} else if n > 1 {
			parts = append(parts, count+" "+many)
		}
	}
	add(len(fixed), "failed before and passes now", "failed before and pass now")
	add(added, "is new and passes", "are new and pass")
	add(tests.Ran-len(fixed)-added, "still passes", "still pass")
	return strings.Join(append(parts, "none was lost"), "; ")
}

// reviewNotes are what a reviewer should look at.
func reviewNotes(res event.Result) []string {
	if res.Proof == nil {
		return nil
	}
	return res.Proof.Notes
}

// checkView is a check of the last round, with the end of its output if it failed.
type checkView struct {
	Tone                 tone
	Name, Detail, Output string
}

func checkViews(res event.Result, failed []event.Check, lines int) (views []checkView) {
	outputs := map[string]string{}
	for _, check := range failed {
		outputs[check.Name] = check.Output
	}
	for _, check := range res.Checks {
		view := checkView{good, check.Name, cmp.Or(exit(check.ExitCode), "passed"), ""}
		if !check.Passed {
			view = checkView{bad, check.Name, cmp.Or(exit(check.ExitCode), "failed"), tail(outputs[check.Name], lines)}
		}
		views = append(views, view)
	}
	return views
}

// testList is some of a proof's tests, under a title.
type testList struct {
	Title string
	Tone  tone
	Names []string
}

// testLists returns those that aren't empty. Only a verified patch has fixed or added anything.
func testLists(res event.Result) []testList {
	if res.Proof == nil {
		return nil
	}
	tests := res.Proof.Tests
	lists := []testList{{"Tests that no longer run", bad, tests.Lost}}
	if res.Verified && res.Changed {
		lists = append(lists, testList{"Tests that the patch fixes", good, tests.Fixed})
		lists = append(lists, testList{"New tests", good, tests.Added})
	}
	return slices.DeleteFunc(lists, func(list testList) bool { return len(list.Names) == 0 })
}

// comparisons word the runs of a check that only serve the proof, for which a failure may be the good news.
var comparisons = map[string]struct{ label, passed, failed string }{
	event.PhaseBefore:     {"before", "passes without the patch", "fails without the patch"},
	event.PhaseWithoutFix: {"without fix", "passes with only the patch's tests", "fails with only the patch's tests"},
	event.PhaseOldTests:   {"old tests", "passes with the tests as they were", "fails with the tests as they were"},
	event.PhaseAsLeft:     {"as left", "passes with what the patch lacks", "fails in the model's folder too"},
	event.PhaseAgain:      {"again", "passes again", "fails this time"},
}

// phaseLabel is a phase's name for people.
func phaseLabel(phase string) string { return cmp.Or(comparisons[phase].label, phase) }
