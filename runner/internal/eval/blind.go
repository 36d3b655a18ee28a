package eval

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/xslices"
	"agentrun/policy"
	"agentrun/runner/batch"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/score"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/task"
)

// onItem returns the task as it runs on an item: on a copy of the item's start, blind to the
// concealed folders, and with the item's tests as hidden checks.
func onItem(t *task.Task, it item, concealed []string) *task.Task {
	own := *t
	own.Workspace = task.Workspace{Repo: it.source.Repo, Ref: it.source.Ref, Ignore: t.Workspace.Ignore}
	own.Concealed, own.Publish, own.Withheld = concealed, nil, append(t.TokenVariables(), t.Withheld...)
	own.SkipIf = nil // an item is known to need work, though the visible checks may well pass
	own.Checks = slices.Clone(t.Checks)
	checks := it.checks
	if checks == nil {
		checks = checklist.Visible(t.Checks)
	}
	for _, check := range checks {
		check.Name, check.Hidden, check.Files = score.CheckPrefix+cmp.Or(check.Name, check.Run), true, it.tests
		own.Checks = append(own.Checks, check)
	}
	return &own
}

// suiteChecksOnly strips a task that onItem made of all that could refuse a patch before the item's tests have run.
func suiteChecksOnly(t *task.Task) *task.Task {
	own := *t
	own.Expect = "any"
	own.Checks = slices.DeleteFunc(slices.Clone(t.Checks), func(check task.Command) bool {
		return !strings.HasPrefix(check.Name, score.CheckPrefix)
	})
	return &own
}

// concealed lists the folders that may hold an item's answer.
func (s *suite) concealed(out string) []string {
	folders := slices.Concat([]string{s.dir, out}, s.places, gitdir.History(s.dir))
	// An earlier evaluation, or any other batch, may hold a patch that solved the item.
	for _, id := range fspath.Names(statedir.Runs()) {
		dir, err := os.Readlink(filepath.Join(statedir.Runs(), id))
		if err == nil && batch.ItemAt(dir) == filepath.Base(dir) {
			folders = append(folders, filepath.Dir(dir))
		}
	}
	for i := range folders {
		folders[i], _ = fspath.Real(folders[i])
	}
	return xslices.SortedSet(folders)
}

// requireBlind refuses a task whose commands the sandbox can't keep from the concealed folders.
func requireBlind(t *task.Task) error {
	refuse := func(why, hint string) error { return usage(hint, "%s could read the answers: %s", t.Name, why) }
	switch {
	case t.Sandbox.Backend == "none":
		return refuse("its sandbox is none", "evaluate it with --sandbox auto")
	case len(t.Policy.Terminal.Unsandboxed) > 0:
		return refuse("it has policy.terminal.unsandboxed", "evaluate a copy of the task without that key")
	}
	state, _ := fspath.Real(filepath.Dir(statedir.Runs()))
	for _, written := range t.Sandbox.Write {
		path := fspath.ExpandHome(written)
		if filepath.IsLocal(path) {
			continue
		} else if !filepath.IsAbs(path) {
			return refuse("sandbox.write names "+written+", beside its copy", "name a folder by its whole path")
		}
		path, _ = fspath.Real(path)
		for _, folder := range append([]string{state, statedir.EvalTempRoot()}, t.Concealed...) {
			if fspath.Inside(path, folder) || fspath.Inside(folder, path) {
				return refuse("sandbox.write names "+written+", which overlaps "+folder, "name a folder apart from it")
			}
		}
	}
	return nil
}

// loopholes names the task's keys through which a model could fetch an answer from elsewhere.
func loopholes(t *task.Task) (keys []string) {
	isRemote := func(host string) bool { return !strings.HasPrefix(host, "localhost:") }
	if t.Sandbox.Network.All || slices.ContainsFunc(t.Sandbox.Network.Hosts, isRemote) {
		keys = append(keys, "sandbox.network")
	}
	if t.Agent != nil && t.Agent.Network.All {
		keys = append(keys, "agent.network")
	}
	if len(t.Policy.Fetch.Allow) > 0 || t.Policy.Fetch.Default == policy.Allow || slices.Contains(t.Tools, "fetch") {
		keys = append(keys, "fetch")
	}
	if t.WebSearch != nil {
		keys = append(keys, "web_search")
	}
	if len(t.MCP) > 0 {
		keys = append(keys, "mcp")
	}
	return keys
}
