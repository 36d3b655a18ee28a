package batch

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/runner/task"
)

func testTask(t testing.TB) *task.Template {
	dir := testenv.Dir(t, map[string]string{"task.yaml": `
vars: {issue: {required: true}, base-ref: main}
prompt: "Fix {{ vars.issue }}"
model: {provider: ollama, name: test, base_url: "http://127.0.0.1:1/v1"}
`})
	template, err := task.Open(filepath.Join(dir, "task.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return template
}

// read returns the items as "id name=value …" lines, or the problems.
func read(t *testing.T, cfg Config, name, content string) string {
	dir := testenv.Dir(t, map[string]string{name: content})
	cfg.Task, cfg.Items = testTask(t), filepath.Join(dir, name)
	list := newItemList(&cfg)
	list.Read()
	if err := list.err(); err != nil {
		return strings.ReplaceAll(err.Error(), dir+"/", "")
	}
	var b strings.Builder
	for _, it := range list.items {
		b.WriteString(it.id)
		for _, name := range slices.Sorted(maps.Keys(it.vars)) {
			fmt.Fprintf(&b, " %s=%q", name, it.vars[name])
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func utf16LE(text string) string {
	data := []byte{0xff, 0xfe}
	for _, r := range text {
		data = append(data, byte(r), byte(r>>8))
	}
	return string(data)
}

func TestEveryWayToSaveTheSameItems(t *testing.T) {
	const want = `007 base-ref="1.20" issue="café, \"x\"; y\nz"` + "\n" + `b issue="two"` + "\n"
	saved := func(sep string) string {
		return strings.ReplaceAll("id~issue~base-ref\n007~\"café, \"\"x\"\"; y\nz\"~1.20\nb~two~\n", "~", sep)
	}
	first, second := `{"id": "007", "issue": "caf\u00e9, \"x\"; y\nz", "base-ref": 1.20}`, `{"id": "b", "issue": "two", "base-ref": null}`
	yaml := "- id: 007\n  issue: |-\n    café, \"x\"; y\n    z\n  base-ref: 1.20\n- {id: b, issue: two, base-ref: }\n"
	for name, content := range map[string]string{
		"plain.csv":      saved(","),
		"excel.csv":      "\ufeff" + strings.ReplaceAll(saved(","), "\n", "\r\n"),
		"mac.csv":        strings.ReplaceAll(saved(","), "\n", "\r"),
		"semicolons.csv": saved(";"),
		"padded.csv":     saved(", "),
		"unicode.txt":    utf16LE(saved("\t")),
		"sep.csv":        "sep=^\n" + saved("^"),
		"title.csv":      "Open bugs, by id;;\n;;\n" + saved(";") + ";;\n\n",
		"headings.csv":   strings.Replace(saved(","), "id,issue,base-ref", `" ID ",Issue,Base ref`, 1),
		"margins.csv":    ",id,,issue,base-ref,\n,007,,\"café, \"\"x\"\"; y\nz\",1.20,\n,,,,,\n,id,,issue,base-ref,\n, b ,,two,,,\n",
		"lines.jsonl":    "\ufeff" + first + "\r\n\r\n" + second,
		"array.json":     "[\n" + first + ",\n" + second + "]",
		"list.yaml":      yaml,
		"piped-json":     first + "\n" + second,
		"piped-yaml":     yaml,
	} {
		if got := read(t, Config{}, name, content); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, want)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.csv", "id,issue\na,x\nb,caf\xe9\n", "a.csv:3: the text is not UTF-8: it may be Windows-1252"},
		{"a.xlsx", "PK\x03\x04\x00\x00", "save a spreadsheet as CSV"},
		{"a.csv", "", "a.csv: it has no items"},
		{"a.csv", "id,issue\n", "a.csv: it has no items"},
		{"a.csv", "a,x\n", "a.csv:1: there is no header row"},
		{"a.csv", "id,issue\na,x,y\n", `a.csv:2: column 3 holds "y"`},
		{"a.csv", "id,issue\na,\"x\ny\"\nb\n", "a.csv:4: the row ends after column 1"},
		{"a.csv", "id,issue\na,\"x\nb,y\n", "a.csv:2: a quotation mark"},
		{"a.csv", "sep=;\nid;issue\n;x\n", "a.csv:3: the item has no id"},
		{"a.csv", "id,issue\na,\n", "a.csv:2: the variable issue is required"},
		{"a.csv", "id,issue,Issue\na,x,y\n", `a.csv:1: the column "Issue" occurs twice`},
		{"a.csv", "id,issue,owner\na,x,\n", `a.csv:1: the column "owner" is not a variable`},
		{"a.csv", "id,issue,base-rfe\na,x,y\n", "did you mean base-ref?"},
		{"a.csv", "id,issue\nFix,x\nfIX,y\n", `a.csv:3: duplicate id "fIX": line 2`},
		{"a.csv", "id,issue\n\u00e9,x\ne\u0301,y\n", "a.csv:3: duplicate id"},
		{"a.jsonl", "\n{\"id\": \"a\", \"issue\": \"x\"\n", "a.jsonl:2: invalid JSON"},
		{"a.jsonl", `{"id": "a", "issue": "x", "issue": "y"}`, `a.jsonl:1: the column "issue" occurs twice`},
		{"a.jsonl", `{"id": "a", "issue": "\u0000"}`, "a.jsonl:1: the value of the variable issue is not UTF-8"},
		{"a.jsonl", `{"id": "a", "issue": ` + strings.Repeat("[", 100_000), "a.jsonl:1: invalid JSON"},
		{"a.json", "[\n{\"id\": \"a\", \"issue\": \"x\"},\n\n7]", "a.json:4: the item is not a JSON object"},
		{"a.json", "[\n{},\n]", "a.json:3: invalid JSON"},
		{"a.yaml", "id: a\n", "a.yaml:1: the file is not a list"},
		{"a.yaml", "- id: a\n  issue: [bug]\n", `a.yaml:2: the value of "issue" is a list`},
		{"a.csv", "id,issue\n" + strings.Repeat("a,x\n", 500), "more problems than these 100"},
	} {
		if got := read(t, Config{}, c.name, c.content); !strings.Contains(got, c.want) {
			t.Errorf("%.60q:\n%s\nwant: %s", c.content, got, c.want)
		}
	}
}

func TestUnsafeIDs(t *testing.T) {
	for _, id := range []string{"..", ".git", "a/b", `a\b`, "-rf", "a.", "a\nb", "a\u202eb", "c:d", "Results.jsonl", "_batch", "events.jsonl", strings.Repeat("x", 201)} {
		if idFlaw(id) == "" {
			t.Errorf("%q passes", id)
		}
	}
	for _, id := range []string{"1", "django__django-11099", "v1.2", "Item 7", "größe", "हिन्दी"} {
		if flaw := idFlaw(id); flaw != "" {
			t.Errorf("%q: %s", id, flaw)
		}
	}
}

func TestUndeclaredColumns(t *testing.T) {
	const row = `{"instance_id": "a__a-1", "issue": ["x", 1], "test_patch": "", "base_refs": "b"%s}`
	whole := fmt.Sprintf(row, `, "base_ref": "c"`)
	const want = `a__a-1 base-ref="c" issue="[\"x\",1]"` + "\n"
	for _, cfg := range []Config{{SWEBench: true}, {IgnoreColumns: []string{"test_patch", "base_refs"}}} {
		if got := read(t, cfg, "a.jsonl", whole); got != want {
			t.Errorf("%+v: %s", cfg, got)
		}
	}
	if got := read(t, Config{SWEBench: true}, "a.jsonl", fmt.Sprintf(row, "")); !strings.Contains(got, "did you mean base-ref?") {
		t.Errorf("a typo was passed over: %s", got)
	}
}

func TestShardsSplitEvenlyAndForEver(t *testing.T) {
	sizes := make([]int, 4)
	for i := range 1000 {
		for index := range sizes {
			if (Shard{index + 1, 4}).owns(fmt.Sprint("item-", i)) {
				sizes[index]++
			}
		}
	}
	// Folders that exist depend on this split, so it must never change.
	if want := []int{277, 253, 240, 230}; !slices.Equal(sizes, want) {
		t.Errorf("sizes %v, want %v", sizes, want)
	}
}

func TestSameText(t *testing.T) {
	for _, c := range []struct {
		logged, text string
		want         bool
	}{
		{"a", "a", true}, {"a", "b", false},
		{"use [secret:A] or [secret:B].", "use one or two.", true},
		{"use [secret:A] or [secret:B].", "use one and two.", false},
		{"[secret:A] now", "one later", false},
	} {
		if sameText(c.logged, c.text) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

// FuzzItems wants any file to give either faults within it, or items with safe and distinct folders.
func FuzzItems(f *testing.F) {
	for _, seed := range []string{"id,issue\na,\"x\"\n", "sep=;\nT\nid;issue\na;x", `{"id":1,"issue":[2]}`, `[{"id":"a","issue":"x"}]`, "- &a {id: a, issue: x}\n- {<<: *a, id: b}"} {
		f.Add(seed, false)
	}
	template := testTask(f)
	f.Fuzz(func(t *testing.T, text string, swebench bool) {
		list := newItemList(&Config{Task: template, Items: "items", SWEBench: swebench})
		list.Parse([]byte(strings.ToValidUTF8(text, "?")))
		if problems, ok := errors.AsType[task.Problems](list.err()); ok {
			for _, p := range problems {
				if p.Line < 0 || p.Line > len(text)+1 || p.Message == "" {
					t.Fatalf("%+v", p)
				}
			}
			return
		}
		for i, it := range list.items {
			twin := slices.ContainsFunc(list.items[:i], func(other item) bool { return strings.EqualFold(other.id, it.id) })
			if _, given := it.vars["issue"]; twin || !given || !filepath.IsLocal(it.id) || filepath.Base(it.id) != it.id || it.id == "." {
				t.Fatalf("accepted %+v", it)
			}
		}
	})
}
