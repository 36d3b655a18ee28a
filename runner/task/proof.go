package task

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/policy"
)

// checkProof checks the keys that say how a patch is proved.
func (t *Template) checkProof() {
	for i := range t.doc.Checks {
		check, path := &t.doc.Checks[i], item("checks", i)
		if t.rejected(path) {
			continue
		}
		t.checkReport(check.Report, child(path, "report"))
		if !check.Hidden {
			t.refuseKeys(path, "hidden: true", "files")
		} else if check.Files != "" {
			check.Files = t.doc.resolve(check.Files)
		}
	}
	t.checkPatterns("tests.files", policy.Write, t.doc.Tests.Files)
	if t.rejected("checks") {
		return
	}
	if !slices.ContainsFunc(t.doc.Checks, func(c Command) bool { return !c.Hidden }) {
		const hint = "add a check that runs the tests, and that isn't hidden"
		if t.doc.Expect == "fix" {
			t.add("expect", "expect is fix, but no check could show that", hint)
		}
		if t.has("tests") {
			t.add("tests", "tests has no effect without checks", hint)
		}
		return
	}
	hasReport := slices.ContainsFunc(t.doc.Checks, func(c Command) bool { return c.Report != "" })
	if !hasReport && len(t.doc.Tests.MayRemove) > 0 {
		t.refuseKeys("tests", "a check that has a report", "may_remove")
	}
}

func (t *Template) checkReport(report, path string) {
	glob := report
	for _, prefix := range []string{"$AGENTRUN_REPORTS/", "${AGENTRUN_REPORTS}/", "./"} {
		glob = strings.TrimPrefix(glob, prefix)
	}
	const hint = `write stdout, a glob relative to the workspace, or one such as "$AGENTRUN_REPORTS/*.xml"`
	switch {
	case report == "":
	case strings.HasPrefix(glob, "$"):
		t.add(path, path+" starts with a variable other than $AGENTRUN_REPORTS, or names no file under it", hint)
	case !filepath.IsLocal(glob) || strings.HasPrefix(glob, "~"):
		t.add(path, path+" leads out of the workspace", hint)
	case !doublestar.ValidatePattern(glob):
		t.add(path, path+" is not a valid glob", "close every [ and {")
	}
}

// checkHiddenFiles looks for the hidden checks' folders, which a job that only judges a patch needn't have.
func (b *binding) checkHiddenFiles() {
	for i, check := range b.task.Checks {
		path := child(item("checks", i), "files")
		if check.Files == "" || !check.Hidden || b.opts.Unbound {
			continue
		}
		if info, err := os.Stat(check.Files); err != nil || !info.IsDir() {
			b.add(path, path+" "+check.Files+" is not a folder", "the path is relative to the task file")
		}
	}
}
