package task_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"agentrun/agent/model"
	"agentrun/runner/task"
)

// minimal is two lines long.
const minimal = "prompt: hi\nmodel: ollama/qwen3\n"

// save writes a task, and beside it the files given as name, content, name, content…
func save(t testing.TB, text string, others ...string) string {
	t.Helper()
	dir := t.TempDir()
	files := append([]string{"task.yaml", text}, others...)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "task.yaml")
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func load(t testing.TB, path string, opts task.Options) *task.Task {
	t.Helper()
	loaded, err := task.Load(path, opts)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func roundTrip(t testing.TB, loaded *task.Task) *task.Task {
	t.Helper()
	var stored task.Task
	data, err := json.Marshal(loaded)
	if err := errors.Join(err, json.Unmarshal(data, &stored)); err != nil {
		t.Fatal(err)
	}
	return &stored
}

func duration(d time.Duration) task.Duration { return task.Duration{Duration: d} }

func TestDefaults(t *testing.T) {
	path := save(t, minimal)
	same(t, load(t, path, task.Options{}), &task.Task{
		File: path, Name: "task", Prompt: "hi",
		Model:      task.Model{Provider: "ollama", Name: "qwen3"},
		Compaction: task.Compaction{Threshold: 0.8},
		Policy:     task.Policy{OnDeny: "continue"},
		Sandbox:    task.Sandbox{Backend: "auto"},
		Verify:     "auto", ProjectRules: true, Expect: "any",
		Limits: task.Limits{Steps: 100, Time: duration(30 * time.Minute), CommandTime: duration(10 * time.Minute), Repairs: 3},
	})
}

// Run folders hold tasks in the form of stored-v1.json. Never edit that file: add another.
func TestAStoredTaskStillOpens(t *testing.T) {
	loaded := load(t, "testdata/everything.yaml", task.Options{Vars: map[string]string{"issue": "#12"}})
	same(t, roundTrip(t, loaded), loaded)

	var stored task.Task
	decoder := json.NewDecoder(strings.NewReader(read(t, "testdata/stored-v1.json")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		t.Fatal(err)
	}
	stored.File = loaded.File
	same(t, roundTrip(t, &stored), loaded)
}

func TestAJSONFileIsATask(t *testing.T) {
	fromJSON := load(t, save(t, "{\n\t\"prompt\": \"\\ud83d\\ude00\",\n\t\"model\": \"ollama\\/qwen3\", \"limits\": {\"steps\": 1e2}\n}"), task.Options{})
	fromYAML := load(t, save(t, "\ufeffprompt: 😀\r\nmodel: ollama/qwen3\r\n"), task.Options{})
	fromJSON.File = fromYAML.File
	same(t, fromJSON, fromYAML)
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	loaded := load(t, save(t, `prompt: hi
model: &local {provider: ollama, name: big, context_window: 9000}
fallback_models: [{<<: *local, name: small}]
skip_if: &test go test ./...
checks: [*test]
`), task.Options{})
	same(t, loaded.FallbackModels, []task.Model{{Provider: "ollama", Name: "small", ContextWindow: 9000}})
	same(t, loaded.Checks, []task.Command{*loaded.SkipIf})
}

func TestPathsAreRelativeToTheTaskFile(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	path := save(t, `vars: {dir: sub}
prompt_file: prompt.md
model: {provider: script, script: replies.yaml}
output_schema: out.json
workspace: {path: "../{{ vars.dir }}"}
policy: {read: {allow: [~/notes/, "~x"]}}
`, "prompt.md", "\ufeffIn {{ vars.dir }}\r\n", "replies.yaml", "replies: [{text: done}]", "out.json", `{"type": "object", "maximum": 1e2}`)
	dir := filepath.Dir(path)
	t.Chdir(filepath.Dir(dir))
	loaded := load(t, filepath.Join(filepath.Base(dir), "task.yaml"), task.Options{})
	same(t, loaded.Prompt, "In sub\n")
	same(t, string(loaded.OutputSchema), `{"type":"object","maximum":1e2}`)
	same(t, loaded.Workspace.Path, filepath.Join(dir, "../sub"))
	same(t, loaded.Sources, []string{dir + "/prompt.md", dir + "/out.json", dir + "/replies.yaml"})
	same(t, loaded.Policy.Read.Allow, []string{"~/notes/", "~x"})

	for repo, want := range map[string]string{"../lib": filepath.Join(dir, "../lib"), "file:///srv/a": "/srv/a", "~/a": "/home/someone/a", "https://example.com/a": "https://example.com/a"} {
		path := filepath.Join(dir, "repo.yaml")
		if err := os.WriteFile(path, []byte(minimal+"workspace:\n  repo: "+repo), 0o600); err != nil {
			t.Fatal(err)
		}
		same(t, load(t, path, task.Options{}).Workspace.Repo, want)
	}
}

func TestVariablesStayText(t *testing.T) {
	template, err := task.Open(save(t, `vars: {a: "", other: no}
prompt: "<{{ vars.a }}|{{vars.a}}> {{ other }} {{ vars. }} {{{ vars.other }}} ${x}"
model: ollama/qwen3
`))
	if err != nil {
		t.Fatal(err)
	}
	pieces := rapid.SampledFrom([]string{"{{ vars.other }}", "{{", "}}", "$(id)", "\nmodel: x\n", `"`, "é", "*a", "$1"})
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		bound, err := template.Bind(task.Options{Vars: map[string]string{"a": value}})
		if want := "<" + value + "|" + value + "> {{ other }} {{ vars. }} {no} ${x}"; err != nil || bound.Prompt != want {
			t.Fatalf("got %+v, %v; want the prompt %q", bound, err, want)
		}
	})
}

func TestDefaultsKeepTheirSpelling(t *testing.T) {
	loaded := load(t, save(t, minimal+"vars: {a: 1.10, b: 010, c: True, d: 2024-01-02, e: {default: 1e3}, f: {description: Optional}}"), task.Options{})
	same(t, loaded.Vars, map[string]string{"a": "1.10", "b": "010", "c": "True", "d": "2024-01-02", "e": "1e3", "f": ""})
}

func TestUnboundAndNoPrompt(t *testing.T) {
	path := save(t, `vars: {m: {required: true}, repo: ""}
model: "{{ vars.m }}"
instructions: Use {{ vars.m }}
workspace: {repo: "{{ vars.repo }}"}
limits: {cost_usd: 1}
`)
	same(t, load(t, path, task.Options{Unbound: true, NoPrompt: true}).Instructions, "Use {{ vars.m }}")
	bound := load(t, path, task.Options{NoPrompt: true, Vars: map[string]string{"m": "ollama/a/b", "repo": "/r"}})
	same(t, bound.Model, task.Model{Provider: "ollama", Name: "a/b"})
}

func TestBindingsDoNotTouchEachOther(t *testing.T) {
	template, err := task.Open(save(t, `vars: {v: x}
prompt: "{{ vars.v }}"
model: ollama/{{ vars.v }}
fallback_models: ["ollama/{{ vars.v }}"]
compaction: {model: "ollama/{{ vars.v }}"}
workspace: {ignore: ["{{ vars.v }}"]}
`))
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			v := strconv.Itoa(i)
			b, err := template.Bind(task.Options{Vars: map[string]string{"v": v}})
			if err != nil {
				t.Error(err)
				return
			}
			same(t, []string{b.Prompt, b.Model.Name, b.FallbackModels[0].Name, b.Compaction.Model.Name, b.Workspace.Ignore[0]}, []string{v, v, v, v, v})
		})
	}
	group.Wait()
}

func TestModelFlagKeepsALocalRunLocal(t *testing.T) {
	opts := task.Options{Model: "ollama/hf.co/org/coder:q4", BaseURL: "http://127.0.0.1:1/v1", Sandbox: "landlock", Isolate: true, Unbound: true}
	for _, path := range []string{"testdata/everything.yaml", save(t, "prompt: hi"), save(t, "prompt: hi\nagent: {command: [other]}\ntools: [grep]")} {
		got := load(t, path, opts)
		same(t, got.Model, task.Model{Provider: "ollama", Name: "hf.co/org/coder:q4", BaseURL: opts.BaseURL})
		if got.FallbackModels != nil || got.Compaction.Model != nil || got.Agent != nil || got.Sandbox.Backend != "landlock" || !got.Workspace.Isolate {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

func TestModelFlagPlaysAScriptFromTheCurrentFolder(t *testing.T) {
	dir := filepath.Dir(save(t, "", "replies.yaml", "replies: [{text: done}]"))
	t.Chdir(dir)
	same(t, load(t, save(t, minimal), task.Options{Model: "script/replies.yaml"}).Sources, []string{dir + "/replies.yaml"})
}

func TestOverride(t *testing.T) {
	stored := load(t, "testdata/everything.yaml", task.Options{Unbound: true})
	before := roundTrip(t, stored)
	for want, opts := range map[string]task.Options{
		"price of openai/unheard-of is unknown": {Model: "openai/unheard-of", Sandbox: "none"},
		"--sandbox can't be":                    {Model: "ollama/x", Sandbox: "docker"},
	} {
		if err := stored.Override(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		same(t, stored, before)
	}
	if err := stored.Override(task.Options{BaseURL: "http://127.0.0.1:2", Sandbox: "none"}); err != nil {
		t.Fatal(err)
	}
	before.Model.BaseURL, before.Sandbox.Backend = "http://127.0.0.1:2", "none"
	same(t, stored, before)
}

func TestProfilesLeaveOutWhatThePolicyNeverAllows(t *testing.T) {
	for text, want := range map[string]string{
		"tools: [grep, ask]":                        "grep read_file list_directory find_path",
		"tools: [write]\npolicy: {terminal: allow}": "read_file list_directory find_path grep terminal",
		"tools: [write]\npolicy: {default: allow}":  "read_file list_directory find_path grep edit_file write_file delete_path move_path terminal",
	} {
		same(t, load(t, save(t, minimal+text), task.Options{}).Tools, strings.Fields(want))
	}
	same(t, roundTrip(t, load(t, save(t, minimal+"tools: []"), task.Options{})).Tools, []string{})
}

func TestAnOutputSchemaMayDescribeATree(t *testing.T) {
	const tree = `{"properties":{"children":{"items":{"$ref":"#"}}},"type":"object"}`
	same(t, string(load(t, save(t, minimal+"output_schema: "+tree), task.Options{}).OutputSchema), tree)
}

func TestCachedTokensCostTheInputPriceUnlessPriced(t *testing.T) {
	loaded := load(t, save(t, "prompt: hi\nmodel: {provider: ollama, name: x, price: {input: 2, cached_input: 0, output: 8}}"), task.Options{})
	same(t, loaded.Model.Config().Price, &model.Price{Input: 2, CachedInput: 0, CacheWrite: 2, Output: 8})
}

func FuzzLoad(f *testing.F) {
	f.Add(read(f, "testdata/everything.yaml"))
	for _, c := range mistakes {
		f.Add(c.file())
	}
	path := save(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		// These keys would make it read files of the fuzzer's choosing.
		if strings.Contains(text, "prompt_file") || strings.Contains(text, "script/") || strings.Contains(text, "script:") {
			return
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := task.Load(path, task.Options{Unbound: true})
		if problems, ok := errors.AsType[task.Problems](err); err != nil {
			if !ok || len(problems) == 0 {
				t.Fatalf("the error is not Problems: %v", err)
			}
			return
		}
		same(t, roundTrip(t, loaded), loaded)
		if _, err := loaded.Judge(nil, "/workspace"); err != nil {
			t.Fatalf("the policy loads, but doesn't compile: %v", err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	small := save(b, minimal+"policy:\n  write: {allow: ['*.go']}\n  terminal: {allow: ['go test *']}\nchecks: [go test ./...]\n")
	for name, path := range map[string]string{"small": small, "everything": "testdata/everything.yaml"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load(b, path, task.Options{Unbound: true})
			}
		})
	}
}
