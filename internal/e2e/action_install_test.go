package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestActionTakesThePinnedReleaseOrElseBuilds(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	hub := newFakeHub(t)
	server := httptest.NewServer(http.FileServer(http.Dir(hub.dir)))
	defer server.Close()
	hub.server, hub.context["inputs.version"] = server.URL, "v1.2.3"
	hub.require("../../.github/workflows/release.yml", "release", "success")
	hub.check(os.RemoveAll(hub.dir + "/action"))
	testenv.Git(t, hub.dir, "clone", "-q", "--branch", "v1", hub.origin, "action")

	// installed runs the action, and says what it put on the PATH.
	installed := func(env ...string) string {
		t.Helper()
		hub.log.Reset()
		job := hub.newJob()
		_, passed := job.agentrun(nil, env)
		if _, found := job.script(actionStep{Run: "agentrun --version"}, nil); !passed || !found {
			t.Fatal(&hub.log)
		}
		return hub.log.String()
	}
	requireHolds(t, installed(), "released linux_amd64")
	requireHolds(t, installed("RUNNER_ARCH=ARM64"), "released linux_arm64")
	if strings.Contains(hub.calls(), "go build") || len(hub.cache) > 0 {
		t.Errorf("it built or cached a binary:\n%s", hub.calls())
	}

	const built = "so agentrun is built from its source\nagentrun "
	requireHolds(t, installed("RUNNER_ARCH=X86"), "nothing for this machine, "+built)
	archive := hub.dir + "/o/r/releases/download/v1.2.3/agentrun_1.2.3_linux_amd64.tar.gz"
	hub.check(os.Rename(strings.Replace(archive, "amd64", "arm64", 1), archive))
	requireHolds(t, installed(), "::warning", "the hash that this commit pins, "+built)
	hub.check(os.Remove(archive))
	requireHolds(t, installed(), "can't be downloaded, "+built)
	testenv.WriteFiles(t, hub.dir, map[string]string{"action/median.go": "package changed\n"})
	requireHolds(t, installed(), "not a release, "+built)
}

func TestActionSetsUpBubblewrapOnlyWhereItMay(t *testing.T) {
	t.Parallel()
	const installs = "#!/bin/sh\necho \"sudo $*\" >>\"$CALLS\"\n[ -z \"$NO_RIGHTS\" ] && ln -s true \"${0%/*}/bwrap\"\n"
	for _, c := range []struct {
		input, host, container string
		noRights               bool
		want                   string
	}{
		{host: "github-hosted", want: "installed"},
		{host: "github-hosted", noRights: true, want: "warned"},
		{host: "github-hosted", container: "c0ffee", want: "untouched"},
		{host: "github-hosted", input: "false", want: "untouched"},
		{host: "self-hosted", want: "untouched"},
		{want: "untouched"},
		{host: "self-hosted", input: "true", want: "installed"},
		{host: "self-hosted", input: "true", noRights: true, want: "failed"},
	} {
		hub := newFakeHub(t)
		hub.context["job.container.id"] = c.container
		// The machine has these programs alone, and so no bwrap.
		job := hub.newJob()
		job.path = hub.dir + "/bin"
		testenv.WriteFiles(t, job.path, map[string]string{"sudo": installs, "true": "#!/bin/sh\n"})
		for name := range strings.FieldsSeq("find sort sha256sum grep mktemp mkdir dirname ln rm") {
			hub.check(os.Symlink(testenv.Program(t, name), filepath.Join(job.path, name)))
		}
		hub.check(os.Chmod(job.path+"/true", 0o755))
		hub.check(os.Chmod(job.path+"/sudo", 0o755))
		env := []string{"RUNNER_ENVIRONMENT=" + c.host}
		if c.noRights {
			env = append(env, "NO_RIGHTS=1")
		}
		_, passed := job.agentrun(map[string]string{"bubblewrap": c.input}, env)
		got := "untouched"
		switch {
		case !passed:
			got = "failed"
		case strings.Contains(hub.log.String(), "::warning"):
			got = "warned"
		case strings.Contains(hub.calls(), "sudo -n apt-get install"):
			got = "installed"
		}
		if got != c.want {
			t.Errorf("%+v: %s\n%s%s", c, got, hub.calls(), &hub.log)
		}
	}
}

// In a container job, expressions give the host's paths, and a cancellation kills only the client of "docker exec".
func TestActionInAContainer(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux runners have container jobs")
	}
	hub := newFakeHub(t)
	hub.context["runner.temp"], hub.context["github.workspace"] = "/host/_temp", "/host/work"
	job := hub.newJob()
	testenv.WriteFiles(t, job.temp, map[string]string{"one.txt": "first"})
	testenv.WriteFiles(t, job.workspace, map[string]string{
		"task.yaml": "vars: {one: x, two: x}\nprompt: '{{ vars.one }} {{ vars.two }}'", "two.txt": "second",
		"slow.yaml": "replies: [{text: Late., delay: 1m}]",
	})
	hub.throughClient = true
	hub.beforeWaiting = func(step actionStep, client *exec.Cmd) {
		if step.ID == "run" {
			awaitRequest(t, job.workspace+"/run")
			hub.check(client.Process.Kill())
		}
	}
	job.agentrun(map[string]string{
		"task": "task.yaml", "model": "script/slow.yaml", "out": "run", "upload": "true",
		"var-files": "one=/host/_temp/one.txt\ntwo=/host/work/two.txt",
	}, nil)
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/result.json"), `"cancelled"`)
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/events.jsonl"), "first second")
}
