package e2e_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

const cloned = "git clone -q origin work; cd work; "

// Its script starts beside the repository "origin", and makes "work".
type workspaceShape struct{ name, script, folder string }

var workspaceShapes = []workspaceShape{
	{name: "dirty", script: cloned + "echo staged >> a.txt; git add a.txt; echo dirty >> a.txt; echo mine > untracked"},
	{name: "shallow", script: "git clone -q --depth 1 file://$PWD/origin work"},
	{name: "detached", script: cloned + "git checkout -q HEAD~"},
	{name: "unborn", script: "git init -q work; cp -R origin/* work; git -C work add ."},
	{name: "linked worktree", script: "git -C origin worktree add -q ../work"},
	{name: "sparse", script: cloned + "git sparse-checkout set d"},
	{name: "sparse index", script: cloned + "git sparse-checkout set --sparse-index d"},
	{name: "partial", script: "git -C origin config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/origin work"},
	{name: "split index", script: cloned + "git update-index --split-index; echo n > n; git add n"},
	{name: "manyFiles", script: "git clone -q -c feature.manyFiles=true origin work"},
	{name: "SHA-256", script: "git init -q --object-format=sha256 work; cp -R origin/* work; cd work; git add .; git commit -qm base"},
	{name: "submodule", script: cloned + "git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm sub"},
	{name: "nested repository", script: cloned + "git clone -q ../origin sub"},
	{name: "autocrlf", script: "git clone -q -c core.autocrlf=true origin work"},
	{name: "eol", script: "cd origin; echo '*.txt eol=crlf' > .gitattributes; git add .; git commit -qm eol; git clone -q . ../work"},
	{name: "clean filter", script: cloned + `git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
		echo '/other/* filter=up' > .gitattributes; git add --renormalize .; git add .; git commit -qm filter`},
	{name: "subfolder", script: "git init -q work; mkdir -p work/svc/api; cp -R origin/* work/svc/api; cd work; touch top; git add .; git commit -qm base", folder: "svc/api"},
	{name: "no repository", script: "mkdir work; cp -R origin/* work"},
}

// shapedSite returns a site, and the folder that holds all of its repositories.
func shapedSite(t *testing.T, script, folder string) (watchedSite, string) {
	t.Helper()
	testenv.Program(t, "git")
	home := testenv.Dir(t, nil)
	top := testenv.Dir(t, map[string]string{"origin/a.txt": "one\ntwo\n", "origin/d/b.txt": "bee\n", "origin/other/c.txt": "sea\n"})
	runShell(t, top, "(cd origin; git init -qb main; git add .; git commit -qm one; echo three >> a.txt; git commit -qam two); "+script)
	site := &e2e.Site{Workspace: filepath.Join(top, "work", folder), Home: home, Env: e2e.Env(home)}
	return watchedSite{Site: site, out: filepath.Join(home, "run")}, top
}

func TestEveryShapeOfWorkspace(t *testing.T) {
	slow(t)
	t.Parallel()
	backends, random := hostBackends(t), rand.New(rand.NewPCG(*faultSeed, 0))
	for _, shape := range workspaceShapes {
		quick := random.IntN(2 * len(backends))
		for n := range 2 * len(backends) {
			if backend, isolate := backends[n/2], n%2 == 1; *fullCount || n == quick {
				t.Run(fmt.Sprintf("%s,%s,isolate=%t", shape.name, backend, isolate), func(t *testing.T) {
					t.Parallel()
					s, top := shapedSite(t, shape.script, shape.folder)
					tryShape(t, s, top, fmt.Sprintf("sandbox: {backend: %s}\nworkspace: {isolate: %t}", backend, isolate), isolate, shape.name != "no repository")
				})
			}
		}
	}
}

func tryShape(t *testing.T, s watchedSite, top, settings string, isolate, hasGit bool) {
	before, original := treeOf(t, top), contentOf(t, s.Workspace, "a.txt")
	server := modeltest.New(t,
		replyOf(editCall("a.txt", "two", "2"), shellCall(`rm d/b.txt; printf '\0\1' > d/made.bin`), shellCall("git diff")),
		modeltest.Reply{Text: "Done."})
	start := permissiveTask(t, s, server, settings)
	s.Run(t, 0, start...)
	if result := auditedResult(t, s.out); len(result.Changes) != 3 || len(result.Unpatched)+len(result.Denials) > 0 {
		t.Fatalf("changes %v, unpatched %v, denials %v", result.Changes, result.Unpatched, result.Denials)
	}
	if diff := server.Requests()[1].Last().Text; hasGit && (!strings.Contains(diff, "-two\n+2\n") || !strings.Contains(diff, "-bee\n") ||
		strings.Count(diff, "diff --git") != 2 || !strings.HasSuffix(diff, "[exit status 0]")) {
		t.Errorf("git diff in the sandbox:\n%s", diff)
	}

	requireChanged := func(when string) {
		t.Helper()
		now := treeOf(t, top)
		if contentOf(t, s.Workspace, "a.txt") != strings.Replace(original, "two", "2", 1) || contentOf(t, s.Workspace, "d/made.bin") != "\x00\x01" || len(now) != len(before) {
			t.Fatalf("%s, the changes are not there: %q", when, contentOf(t, s.Workspace, "a.txt"))
		}
		requireSameTree(t, when, now.without("a.txt", "d"), before.without("a.txt", "d"))
	}
	if !isolate {
		requireChanged("after the run")
		s.Run(t, 0, "rollback")
	}
	requireSameTree(t, "before apply", treeOf(t, top), before)
	s.Run(t, 0, "apply", s.out, "--task", start[0])
	requireChanged("after agentrun apply")
	s.Run(t, 0, "rollback", s.out, "-C", ".")
	requireSameTree(t, "after apply and rollback", treeOf(t, top), before)
	testenv.Git(t, top+"/work", "apply", filepath.Join(s.out, runlog.PatchFile))
	requireChanged("after git apply")
}

func TestChangesThatAPatchCannotCarryAreReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ shape, command, path, reason string }{
		"submodule":         {command: "echo more >> sub/a.txt", path: "sub/a.txt", reason: "submodule"},
		"nested repository": {command: "echo more >> sub/a.txt", path: "sub/a.txt", reason: "nested repository"},
		"clean filter":      {command: "echo more >> other/c.txt", path: "other/c.txt", reason: "rewrites it"},
		"large file":        {shape: "dirty", command: "head -c 33554433 /dev/zero > large", path: "large", reason: "larger than 32 MiB"},
	} {
		for _, isolate := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,isolate=%t", name, isolate), func(t *testing.T) {
				t.Parallel()
				shape := workspaceShapes[slices.IndexFunc(workspaceShapes, func(s workspaceShape) bool { return s.name == cmp.Or(c.shape, name) })]
				s, top := shapedSite(t, shape.script, "")
				before := treeOf(t, top)
				server := modeltest.New(t, replyOf(shellCall(c.command)), modeltest.Reply{Text: "Done."})
				s.Run(t, 0, permissiveTask(t, s, server, fmt.Sprintf("workspace: {isolate: %t}", isolate))...)
				result := auditedResult(t, s.out)
				reported := func(u event.Unpatched) bool { return u.Path == c.path && strings.Contains(u.Reason, c.reason) }
				if contentOf(t, s.out, runlog.PatchFile) != "" || !slices.ContainsFunc(result.Unpatched, reported) {
					t.Errorf("changes %v, unpatched %v", result.Changes, result.Unpatched)
				}
				if !isolate {
					s.Run(t, 0, "rollback")
				}
				requireSameTree(t, "at the end", treeOf(t, top), before)
			})
		}
	}
}
