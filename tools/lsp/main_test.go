package lsp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/policy"
	"agentrun/tools"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveFlag {
		serveFake(os.Args[2])
		os.Exit(0)
	}
	workspacetest.Main(m)
}

var allowAll = policy.Config{Default: policy.Allow}

type fixture struct {
	*Clients
	t *testing.T
}

func start(t *testing.T, rules policy.Config, files map[string]string, server Server) fixture {
	t.Helper()
	return startIn(t, workspacetest.New(t, rules, files), server)
}

func startIn(t *testing.T, w *workspace.Workspace, server Server) fixture {
	t.Helper()
	f := fixture{New(w, []Server{server}), t}
	t.Cleanup(f.Close)
	return f
}

type arguments struct {
	Path       string `json:"path"`
	Line       int    `json:"line,omitempty"`
	Symbol     string `json:"symbol,omitempty"`
	Occurrence int    `json:"occurrence,omitempty"`
	NewName    string `json:"new_name,omitempty"`
}

func file(path string) arguments { return arguments{Path: path} }

func at(path string, line int, symbol string) arguments {
	return arguments{Path: path, Line: line, Symbol: symbol}
}

func (a arguments) nth(n int) arguments      { a.Occurrence = n; return a }
func (a arguments) to(name string) arguments { a.NewName = name; return a }

func (f fixture) tool(name string) tools.Tool {
	all := f.Tools()
	return all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Spec.Name == name })]
}

func (f fixture) expect(isError bool, name string, args arguments, wants ...string) string {
	f.t.Helper()
	raw, _ := json.Marshal(args)
	result, err := f.tool(name).Run(f.t.Context(), string(raw))
	if err != nil || result.IsError != isError {
		f.t.Fatalf("%s %s: error %v, IsError %v: %s", name, raw, err, result.IsError, result.Text)
	}
	for _, want := range wants {
		if !strings.Contains(result.Text, want) {
			f.t.Errorf("%s %s: %q is not in:\n%s", name, raw, want, result.Text)
		}
	}
	return result.Text
}

func (f fixture) succeeds(name string, args arguments, wants ...string) string {
	f.t.Helper()
	return f.expect(false, name, args, wants...)
}

func (f fixture) fails(name string, args arguments, wants ...string) string {
	f.t.Helper()
	return f.expect(true, name, args, wants...)
}

func (f fixture) lacks(text, unwanted string) {
	f.t.Helper()
	if strings.Contains(text, unwanted) {
		f.t.Errorf("%q is in:\n%s", unwanted, text)
	}
}

// write edits as a tool does.
func (f fixture) write(path, content string) {
	f.t.Helper()
	_, err := f.w.Edit(f.t.Context(), func(e *workspace.Edit) error {
		_, _ = e.Read(path)
		return e.Write(path, []byte(content))
	})
	if err != nil {
		f.t.Fatal(err)
	}
}

// shell edits as a command does.
func (f fixture) shell(line string) {
	f.t.Helper()
	if outcome, err := f.w.Shell(f.t.Context(), workspace.Command{Line: line}); err != nil || outcome.ExitCode != 0 {
		f.t.Fatalf("%s: %v: %s", line, err, outcome.Output)
	}
}

const missing = "(missing)"

func (f fixture) holds(files map[string]string) {
	f.t.Helper()
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(f.w.Root(), name))
		if os.IsNotExist(err) {
			got = []byte(missing)
		}
		if string(got) != want {
			f.t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func replaced(files map[string]string, old, replacement string) map[string]string {
	after := map[string]string{}
	for name, content := range files {
		after[name] = strings.ReplaceAll(content, old, replacement)
	}
	return after
}
