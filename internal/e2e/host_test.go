package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// The program is the manual's. It does nothing for the sandbox's helpers, which are its own binary started again.
func TestAProgramOutsideTheModuleRunsATask(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(Root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	_, program, _ := strings.Cut(read("docs/go-api.md"), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	// Our own requirements stand in for go mod tidy, which needs a network.
	module := strings.Replace(read("go.mod"), "module agentrun", "module example.com/host", 1) +
		"\nrequire agentrun v0.0.0\nreplace agentrun => " + strconv.Quote(Root) + "\n"
	dir := testenv.Dir(t, map[string]string{"main.go": program, "go.mod": module, "go.sum": read("go.sum")})
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "host")
	build.Dir, build.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}

	server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
		{Calls: []modeltest.Call{{Tool: "terminal", Input: map[string]string{"command": "echo new > a.txt && git diff"}}}},
		{Text: "Done."},
	}})
	defer server.Close()
	site := NewSite(t, map[string]string{"a.txt": "old\n"})
	host := exec.Command(filepath.Join(dir, "host"), site.Task(t, "prompt: Work.\nmodel: "+Model(server.URL)+
		"\npolicy: {write: allow, terminal: allow}\nchecks: [{name: new, run: grep -q new a.txt}]\n"))
	host.Dir, host.Env = site.Workspace, site.Env
	out, err := host.CombinedOutput()
	if want := "check new passed: true\ntool terminal failed: false\nsucceeded verified: true\n"; string(out) != want {
		t.Errorf("the program printed %q, want %q: %v, %v", out, want, err, server.Err())
	}
}
