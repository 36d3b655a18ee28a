package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"agentrun/agent/model/script"
	"agentrun/internal/testenv"
	"agentrun/runner/task"
)

const root = "../.."

var (
	fenced = regexp.MustCompile("(?ms)(<!-- not a task -->\n)?^ *```(\\w*)\n(.*?)^ *```$")
	inline = regexp.MustCompile("`((?:agentrun|go (?:test|run)) [^`\n]+)`")
	link   = regexp.MustCompile(`\]\(([^):]*?)(#[^)]*)?\)`)
)

// TestDocs holds every sample, command and link of the manual against the product.
func TestDocs(t *testing.T) {
	pages, _ := filepath.Glob(root + "/docs/*.md")
	if len(pages) == 0 {
		t.Fatal("no pages")
	}
	readme := read(t, root+"/README.md")
	for _, page := range append(pages, root+"/README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			if name := strings.TrimPrefix(page, root+"/"); name != "README.md" && !strings.Contains(readme, "("+name+")") {
				t.Error("the README doesn't list this page")
			}
			text := read(t, page)
			for _, block := range fenced.FindAllStringSubmatch(text, -1) {
				switch language, code := block[2], block[3]; {
				case language == "yaml" && block[1] == "":
					checkTask(t, code)
				case language == "yaml":
					checkOtherYAML(t, code)
				case language == "sh":
					checkShell(t, code, true)
				}
			}
			prose := fenced.ReplaceAllString(text, "")
			for _, span := range inline.FindAllStringSubmatch(prose, -1) {
				checkShell(t, strings.ReplaceAll(span[1], `\|`, "|"), false)
			}
			for _, target := range link.FindAllStringSubmatch(regexp.MustCompile("`[^`\n]*`").ReplaceAllString(prose, ""), -1) {
				checkLink(t, page, target[1], target[2])
			}
		})
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	return string(data)
}

func keysOf(t *testing.T, code string) map[string]yaml.Node {
	var keys map[string]yaml.Node
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(code), &document); err != nil {
		t.Errorf("%v\n%s", err, code)
	}
	_ = document.Decode(&keys) // a list has none
	return keys
}

// checkTask completes a fragment with the two keys that every task needs.
func checkTask(t *testing.T, code string) {
	keys := keysOf(t, code)
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return keys[name].Kind != 0 })
	}
	if !has("prompt", "prompt_file") {
		code += "prompt: Work.\n"
	}
	if !has("model", "agent") {
		code += "model: ollama/any\n"
	}
	dir := testenv.Dir(t, map[string]string{"task.yaml": code, "replies.yaml": "replies: [{text: Done.}]"})
	if _, err := task.Load(filepath.Join(dir, "task.yaml"), task.Options{Unbound: true}); err != nil {
		t.Errorf("%v\n%s", err, code)
	}
}

func checkOtherYAML(t *testing.T, code string) {
	keys, path := keysOf(t, code), filepath.Join(testenv.Dir(t, map[string]string{"sample.yaml": code}), "sample.yaml")
	var err error
	if keys["replies"].Kind != 0 {
		_, err = script.Load(path)
	} else if keys["policy"].Kind != 0 || keys["limits"].Kind != 0 {
		_, err = task.LoadOrg(path)
	}
	if err != nil {
		t.Errorf("%v\n%s", err, code)
	}
}

// checkShell parses the lines, and checks each use of agentrun and of go in them.
// Prose may name a flag without its value, so only whole commands have their values parsed.
func checkShell(t *testing.T, code string, whole bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(code), "")
	if err != nil {
		t.Errorf("%v\n%s", err, code)
		return
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		var words []string
		for _, word := range call.Args {
			text, err := expand.Literal(&expand.Config{
				Env:       expand.FuncEnviron(func(string) string { return "1" }),
				ProcSubst: func(*syntax.ProcSubst) (string, error) { return "1", nil },
			}, word)
			if err != nil {
				text = "1"
			}
			words = append(words, text)
		}
		if len(words) > 3 && slices.Equal(words[:3], []string{"go", "run", "."}) {
			words = append([]string{"agentrun"}, words[3:]...)
		}
		for _, word := range words {
			ours := strings.HasPrefix(word, "examples/") || words[0] == "go" && strings.HasPrefix(word, "./")
			if _, err := os.Stat(filepath.Join(root, strings.TrimSuffix(word, "/..."))); ours && err != nil {
				t.Errorf("%s: %v", code, err)
			}
		}
		if filepath.Base(words[0]) == "agentrun" {
			checkCommandLine(t, words, whole)
		}
	}
}

func checkCommandLine(t *testing.T, words []string, whole bool) {
	app := newApp()
	var disarm func([]*cli.Command)
	disarm = func(commands []*cli.Command) {
		for _, command := range commands {
			command.Action = func(*cli.Context) error { return nil }
			disarm(command.Subcommands)
		}
	}
	disarm(app.Commands)
	app.Writer = t.Output()

	line := strings.Join(words, " ")
	words = slices.Clone(words)
	for i, word := range words {
		if word == "TASK" || word == "COMMAND" {
			words[i] = "task.yaml"
		}
	}
	if !whole {
		words = append(words, "value")
	}
	args, err := reorderArgs(app, words)
	if err == nil && whole {
		err = app.Run(args)
	}
	if err != nil {
		t.Errorf("%s: %v", line, err)
	}
}

func checkLink(t *testing.T, page, path, anchor string) {
	target := page
	if path != "" {
		target = filepath.Join(filepath.Dir(page), path)
	}
	if _, err := os.Stat(target); err != nil || anchor == "" {
		if err != nil {
			t.Error(err)
		}
		return
	}
	for line := range strings.Lines(read(t, target)) {
		title := strings.ToLower(strings.TrimSpace(strings.TrimLeft(line, "#")))
		if line[0] == '#' && "#"+strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(title, ""), " ", "-") == anchor {
			return
		}
	}
	t.Errorf("%s has no heading for %s", target, anchor)
}
