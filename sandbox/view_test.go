package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestSharedWritesStayInside(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		outside := testenv.Dir(t, map[string]string{"file": "kept"})
		extra := filepath.Join(outside, "made", "on demand")
		f := setUp(t, Config{Backend: backend, Readable: []string{outside}, Write: []string{extra}, Env: []string{"O=" + outside}})
		f.ok(`mkdir -p a/b && echo x > a/b/f && mv a/b/f . && ln f g && ln -s "$O" out && chmod +x f && rm -r a &&
			echo x > "$O/made/on demand/f" && mktemp "$TMPDIR/XXXXXX" && echo x > /dev/null && echo x > /dev/stderr`)
		for _, script := range []string{`echo x > "$O/file"`, `touch ~/new`, `rm "$O/file"`, `echo x >> out/file`} {
			f.fails(Command{Script: script}, "sandbox.write")
		}
		f.run(Command{Script: `ln "$O/file" hard && echo x > hard`})
		equal(t, "the file outside", content(t, outside, "file"), "kept")
		f.passes(Command{Script: `echo x > "$O/file"`, Bare: true})
		f.passes(Command{Script: `cat f && ! echo y > f && echo > "$TMPDIR/x"`, ReadOnlyWorkspace: true})
	})
}

func TestSharedReadOnlyServerSeesLaterFiles(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Dir(t, map[string]string{".env": dummy})
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		server, err := f.Start(t.Context(), Command{
			Script: "until test -e later; do sleep 0.01; done; cat later", Hide: []string{workspace + "/.env"}, ReadOnlyWorkspace: true,
		})
		must(t, err, os.WriteFile(workspace+"/later", nil, 0o644))
		if res, err := server.Wait(); err != nil || res.ExitCode != 0 {
			t.Errorf("%+v, %v", res, err)
		}
	})
}

func TestSharedWritableFolderSwappedForALink(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		outside, workspace := testenv.Dir(t, map[string]string{"cache/file": "kept"}), testenv.Dir(t, nil)
		f := setUp(t, Config{Backend: backend, Workspace: workspace, Readable: []string{outside}, Write: []string{workspace + "/build/cache"}})
		must(t, os.RemoveAll(workspace+"/build"), os.Symlink(outside, workspace+"/build"))
		f.fails(Command{Script: "echo x > build/cache/file"}, "sandbox.write")
	})
}

func TestSharedCredentialsAreHidden(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		state := testenv.Dir(t, map[string]string{"runs/private": dummy, "runs/outputs/1": "output", "key": dummy, "once": dummy})
		f := setUp(t, Config{Backend: backend, Env: []string{"S=" + state},
			Hide: []string{state + "/runs", state + "/key", state + "/missing"}, Readable: []string{state, state + "/runs/outputs"}})
		_, out := f.run(Command{Hide: []string{state + "/once"},
			Script: `ln -s ~/.ssh link; ln ~/.netrc hard; cat link/* hard; grep -rh . ~/.ssh ~/.aws ~/.config ~/.n*rc ~/.cargo/cred* ~/notes "$S"; cat /proc/*/environ`})
		if strings.Contains(out, dummy) || strings.Count(out, "harmless\n") != 2 || !strings.Contains(out, "output\n") {
			t.Errorf("want the harmless files and no credential, got:\n%s", out)
		}
		equal(t, "a file hidden from another command", f.ok(`cat "$S/once"`), dummy)
		f = setUp(t, Config{Backend: backend, Write: []string{os.Getenv("HOME") + "/.aws"}})
		equal(t, "a store that the task names", f.ok("cat ~/.aws/credentials"), dummy+"\n")
	})
}

func TestSharedHidingInTheWorkspace(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"conf/a [1].key": dummy + "\n", "vault/key": dummy + "\n", "open": "a\n"})
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		_, out := f.run(Command{
			Script: "echo b > open; mv conf moved; cat conf/* moved/* vault/*; git diff",
			Hide:   []string{workspace + "/conf/a [1].key", workspace + "/vault"},
		})
		if backend == nameLandlock {
			equal(t, "admitted", f.admits("policy hides"), true)
			return
		}
		if strings.Contains(out, dummy) || f.admits("policy hides") || backend == nameBubblewrap && !strings.Contains(out, "+b\n") {
			t.Errorf("got %q and:\n%s", f.NotEnforced(), out)
		}
		f.fails(Command{Script: "grep -q . vault/key", Hide: []string{workspace + "/vault/key"}}, "policy.read")
		equal(t, "the hidden file", content(t, workspace, "conf/a [1].key"), dummy+"\n")
	})
}

func TestSharedSpelledOutRules(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := setUp(t, Config{Backend: backend, Networks: []Network{{}, {All: true}}}).cfg.Workspace
		for gap, cfg := range map[string]Config{
			gapHidden: {HidesInWorkspace: true},
			gapHosts:  {Networks: []Network{{Hosts: []string{"example.invalid"}}}},
		} {
			cfg.Backend, cfg.Workspace = backend, workspace
			weak := backend == nameLandlock || backend == nameNone
			if weak {
				_, err := New(t.Context(), cfg)
				if e, ok := errors.AsType[*Error](err); !ok || e.Code != "not_enforceable" || !strings.Contains(e.Hint, "best_effort") {
					t.Errorf("got %#v", err)
				}
			}
			cfg.BestEffort = weak
			equal(t, gap, setUp(t, cfg).admits(gap), weak)
		}
	})
}

// gitState is all that a command must not change in a repository.
func gitState(t *testing.T, dir string) string {
	t.Helper()
	hooks, err := filepath.Glob(dir + "/.git/hooks/*")
	must(t, err)
	return content(t, dir, ".git/config") + content(t, dir, ".git/HEAD") + content(t, dir, ".git/index") +
		strings.Join(hooks, " ") + testenv.Git(t, dir, "for-each-ref")
}

func TestSharedGitStaysAsItWas(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := testenv.Repo(t, map[string]string{"a": "1\n"})
		nested := workspace + "/libs/nested"
		must(t, os.Mkdir(workspace+"/libs", 0o755), os.Rename(testenv.Repo(t, map[string]string{"n": ""}), nested))
		// With its own PATH a command finds the real git, and no copy of git's state unless that is mounted.
		f := setUp(t, Config{Backend: backend, Workspace: workspace, Env: append(testenv.GitEnv(), "REAL_PATH="+os.Getenv("PATH"))})
		before := gitState(t, workspace) + gitState(t, nested)
		f.ok("touch -t 203001010000 a && git diff --exit-code && git status && git log")
		for script, path := range map[string]string{
			"mv .git old && git init":                    ".git",
			"git config core.pager x":                    ".git/config",
			"echo x > .git/hooks/pre-commit":             ".git/hooks/pre-commit",
			"echo 2 > a && git commit -qam x":            ".git/refs/heads/main",
			"echo 3 > b && git add b":                    ".git/index",
			"git checkout -qb other":                     ".git/HEAD",
			"git bisect start":                           ".git/BISECT_LOG",
			"echo x > .git/MERGE_HEAD":                   ".git/MERGE_HEAD",
			"git pack-refs --all":                        ".git/packed-refs",
			"echo .. > .git/commondir":                   ".git/commondir",
			"mv .git/hooks h && ln -s ../h .git/hooks":   ".git/hooks",
			"echo '# x' >> libs/nested/.git/config":      "libs/nested/.git/config",
			"mv libs/nested/.git/HEAD libs/nested/moved": "libs/nested/.git/HEAD",
		} {
			res, out := f.run(Command{Script: "PATH=$REAL_PATH; " + script})
			if !f.backend.abilities().canProtectSubpaths && !slices.Contains(res.Restored, path) {
				t.Errorf("%s: %+v\n%s", script, res, out)
			}
			if gitState(t, workspace)+gitState(t, nested) != before {
				t.Fatalf("%s changed a repository", script)
			}
		}
		// Only setup may write there, and what it did stays.
		if res, out := f.run(Command{Script: "git branch theirs", Bare: true}); !slices.Contains(res.Restored, ".git/refs/heads/theirs") {
			t.Errorf("a bare command: %+v\n%s", res, out)
		}
		f.passes(Command{Script: "git branch mine", Bare: true, HostEnv: true})
		f.ok("git rev-parse --verify mine && ! git rev-parse --verify theirs")
	})
}

func TestSharedRepositoryShapes(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		main := testenv.Repo(t, map[string]string{"pkg/a": "1\n"})
		linked := testenv.Dir(t, nil) + "/linked"
		testenv.Git(t, main, "worktree", "add", "-q", linked)
		before := gitState(t, main) + content(t, linked, ".git")
		for _, workspace := range []string{main + "/pkg", linked} {
			f := setUp(t, Config{Backend: backend, Workspace: workspace, Env: testenv.GitEnv()})
			equal(t, "history", f.ok("git diff --exit-code && git log --format=%s"), "base\n")
			f.run(Command{Script: "git config core.pager x; git branch new; echo 'gitdir: x' > .git"})
			equal(t, "the repository", gitState(t, main)+content(t, linked, ".git"), before)
		}
		equal(t, "a new .git is there", exists(main+"/pkg/.git"), false)
	})
}

func TestSharedReadOnlyPaths(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		workspace := testenv.Dir(t, map[string]string{"ci/tasks/t.yaml": "task", "run/events": "log"})
		f := setUp(t, Config{Backend: backend, Workspace: workspace, ReadOnly: []string{workspace + "/ci/tasks/t.yaml", workspace + "/run", workspace + "/later"}})
		f.ok("echo > f && ln f ci/tasks/beside")
		for _, script := range []string{"echo x > ci/tasks/t.yaml", "rm ci/tasks/t.yaml", "mv ci old && mkdir -p new/tasks && echo x > new/tasks/t.yaml && ln -s new ci"} {
			if res, out := f.run(Command{Script: script}); res.ExitCode == 0 && !slices.Contains(res.Restored, "ci/tasks/t.yaml") {
				t.Errorf("%s: %+v\n%s", script, res, out)
			}
			equal(t, script, content(t, workspace, "ci/tasks/t.yaml"), "task")
		}
		if f.backend.abilities().canProtectSubpaths {
			f.fails(Command{Script: "echo x > run/events"}, "belongs to the run")
		} else if backend != nameNone {
			equal(t, "admitted", f.admits("the folder run"), true)
		}
	})
}

const header = "http.https://git.invalid/.extraheader"

// checkoutV5 is a repository as actions/checkout left it up to version 5.
func checkoutV5(t *testing.T) string {
	t.Helper()
	dir := testenv.Repo(t, map[string]string{"a": "1\n"})
	testenv.Git(t, dir, "remote", "add", "origin", "https://job:"+dummy+"@git.invalid/r")
	testenv.Git(t, dir, "config", header, "AUTHORIZATION: basic "+dummy)
	return dir
}

func TestSharedCheckoutToken(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		v6, temp := testenv.Repo(t, map[string]string{"a": "1\n"}), testenv.Dir(t, nil)
		testenv.Git(t, v6, "config", "--file", temp+"/git-credentials-1.config", header, "AUTHORIZATION: basic "+dummy)
		testenv.Git(t, v6, "config", "includeIf.gitdir:"+v6+"/.git.path", temp+"/git-credentials-1.config")
		for _, workspace := range []string{checkoutV5(t), v6} {
			before := content(t, workspace, ".git/config") + content(t, temp, "git-credentials-1.config")
			f := setUp(t, Config{Backend: backend, Workspace: workspace, Readable: []string{temp}})
			out := f.ok("echo 2 > a && git diff && git log && git config --list && cat .git/config")
			if strings.Contains(out, dummy) || !strings.Contains(out, "+2\n") {
				t.Errorf("got:\n%s", out)
			}
			f.run(Command{Script: "git config core.pager x"})
			equal(t, "afterwards", content(t, workspace, ".git/config")+content(t, temp, "git-credentials-1.config"), before)
			f.passes(Command{Script: "git config " + header, Bare: true})
		}
	})
}

func TestSharedTokenOfTheOriginalCheckout(t *testing.T) {
	original, temp := checkoutV5(t), testenv.Dir(t, map[string]string{"git-credentials-2.config": dummy, "other": "harmless\n"})
	t.Setenv("GITHUB_WORKSPACE", original)
	t.Setenv("RUNNER_TEMP", temp)
	for _, b := range nativeBackends() {
		f := setUp(t, Config{Backend: b.name(), Readable: []string{original, temp}})
		if _, out := f.run(Command{Argv: []string{"grep", "-rh", ".", original + "/.git/config", temp}}); strings.Contains(out, dummy) || !strings.Contains(out, "harmless") {
			t.Errorf("%s:\n%s", b.name(), out)
		}
	}
}

// actions/checkout leaves its token with each submodule too, and those may lie outside the workspace.
func TestSharedTokensOfSubmodules(t *testing.T) {
	top := testenv.Repo(t, map[string]string{"app/a": "1\n"})
	testenv.Git(t, top, "-c", "protocol.file.allow=always", "submodule", "add", "-q", checkoutV5(t), "libs/x")
	testenv.Git(t, top+"/libs/x", "config", header, "AUTHORIZATION: basic "+dummy)
	t.Setenv("GITHUB_WORKSPACE", top)
	const config = ".git/modules/libs/x/config"
	for _, b := range nativeBackends() {
		for _, workspace := range []string{top + "/app", testenv.Dir(t, nil)} {
			f := setUp(t, Config{Backend: b.name(), Workspace: workspace, Readable: []string{top}})
			if _, out := f.run(Command{Argv: []string{"cat", top + "/" + config}}); strings.Contains(out, dummy) {
				t.Errorf("%s in %s:\n%s", b.name(), workspace, out)
			}
			equal(t, "still there", strings.Contains(content(t, top, config), dummy), true)
		}
	}
}

func TestSharedTokenOfARepositoryThatOnlyProtectNames(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		workspace := testenv.Dir(t, map[string]string{"node_modules/a": ""})
		nested := workspace + "/node_modules/x" // the Sandbox's own search doesn't look there
		if err := os.Rename(checkoutV5(t), nested); err != nil {
			t.Fatal(err)
		}
		f := setUp(t, Config{Backend: backend, Workspace: workspace})
		f.Protect([]string{nested})
		if out := f.ok("cd node_modules/x && git config --local --list && cat .git/config"); strings.Contains(out, dummy) {
			t.Errorf("got:\n%s", out)
		}
	})
}

func TestLoginInTheUsersGitConfig(t *testing.T) {
	t.Setenv("HOME", testenv.Dir(t, map[string]string{".gitconfig": "[url \"https://" + dummy + "@git.invalid/\"]\n\tinsteadOf = https://git.invalid/\n"}))
	for _, b := range nativeBackends() {
		f := setUp(t, Config{Backend: b.name()})
		shown := strings.Contains(f.ok("git config --global --list"), dummy)
		equal(t, b.name()+" shows it", shown, b.name() != nameBubblewrap)
		equal(t, b.name()+" admits it", f.admits(".gitconfig"), shown)
	}
}
