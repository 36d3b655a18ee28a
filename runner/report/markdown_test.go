package report

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

// A node is an element of a document, as GitHub's own parser reads it.
type node struct {
	XMLName  xml.Name
	Text     string `xml:",chardata"`
	Children []node `xml:",any"`
}

func parseMarkdown(t failer, program string, document []byte) node {
	cmd := exec.Command(program, "-t", "xml", "-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "footnotes", "-e", "tasklist")
	cmd.Stdin = bytes.NewReader(document)
	out, err := cmd.Output()
	var root node
	if err == nil {
		err = xml.Unmarshal(out, &root)
	}
	if err != nil {
		t.Fatalf("%v, for:\n%s", err, document)
	}
	return root
}

// texts lists the content of the elements under n, by their kind.
func (n node) texts(into map[string][]string) map[string][]string {
	into[n.XMLName.Local] = append(into[n.XMLName.Local], n.Text)
	for _, child := range n.Children {
		child.texts(into)
	}
	return into
}

var (
	linkedByGitHub = regexp.MustCompile(`(?i)@\w|[#!]\d|gh-\d|://`)
	closesAnIssue  = regexp.MustCompile(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+(#\d|gh-\d|http)`)
)

func wantOnlyText(t failer, program string, document []byte, headings, cells int) map[string][]string {
	t.Helper()
	wantInert(t, string(document))
	found := parseMarkdown(t, program, document).texts(map[string][]string{})
	harmless := strings.Fields("document heading paragraph block_quote text softbreak code code_block strong emph list item thematic_break table table_header table_row table_cell")
	for kind := range found {
		if !slices.Contains(harmless, kind) {
			t.Fatalf("a %s in:\n%s", kind, document)
		}
	}
	if len(found["heading"]) != headings || len(found["table_cell"]) != cells {
		t.Fatalf("%d headings and %d cells, want %d and %d, in:\n%s", len(found["heading"]), len(found["table_cell"]), headings, cells, document)
	}
	if active := linkedByGitHub.FindString(strings.Join(found["text"], "\n")) + closesAnIssue.FindString(string(document)); active != "" {
		t.Fatalf("GitHub would act on %q in:\n%s", active, document)
	}
	return found
}

func filledWith(text string) event.Result {
	text = "x" + text // never empty, so that every section is there
	return event.Result{
		Status: event.Failed, Task: text, Reason: text, Hint: text, Message: text[1:] + "\nx", Model: text,
		Changes:   []event.Change{{Path: text, From: text, Status: "renamed"}},
		Unpatched: []event.Unpatched{{Path: text, Reason: text[1:]}},
		Checks:    []event.CheckResult{{Name: text}},
		Denials:   []event.Denial{{Tool: text, Subject: text[1:], Rule: "last-cell"}},
		Sandbox:   event.Sandbox{NotEnforced: []string{text[1:]}},
	}
}

func TestMarkdownKeepsTextText(t *testing.T) {
	program := testenv.Program(t, "cmark-gfm")
	try := func(t failer, text string) {
		res := filledWith(text)
		document := Markdown(res, []event.Check{{Name: text, Output: text}})
		document = append(document, "\n"+batchOutput(BatchMarkdown, []Item{{ID: text, Result: res}})...)
		if found := wantOnlyText(t, program, document, 7+1, 12+20); !slices.Contains(found["code"], "last-cell") {
			t.Fatalf("a row's cells have shifted in:\n%s", document)
		}
	}
	for _, text := range []string{hostile, strings.Repeat("`", 300) + "<b>", "```\nFixes #1\n", "a\n===\n[x]: /y\n[x]", "`a``@b`", "see !1", "# @**a**", "@http://a.example", "**`a**` @b`"} {
		try(t, text)
	}
	rapid.Check(t, func(t *rapid.T) { try(t, trickyText().Draw(t, "text")) })
}

func TestProseClosesNothingOnGitLab(t *testing.T) {
	for _, text := range []string{"Closes GL-12", "Fixes: PROJ-7", "`resolves [issue:12]`"} {
		if prose := Prose(text, 100); !strings.Contains(prose, wordJoiner) {
			t.Errorf("%q stays active: %q", text, prose)
		}
	}
	if prose := Prose("Fixes utf-8", 100); prose != "Fixes utf-8\n" {
		t.Errorf("plain words became %q", prose)
	}
}

func TestAnswerReadsWell(t *testing.T) {
	answer := "# Summary\nThe **real** cause is in `parse_args`, see https://example.com/a_b.\nThanks @sam for snake_case & 2 * 3 < 7.\n\n" +
		"1. First\n   * nested\n2) Second\n   ```go\n   x := `a`\n   ```\n\n| a | b |\n|---|---|\n```mermaid\ngraph"
	want := "**Summary**\n\nThe **real** cause is in `parse_args`, see `https://example.com/a_b`.\nThanks `@sam` for snake_case \\& 2 \\* 3 &lt; 7.\n\n" +
		"1. First\n   - nested\n2. Second\n\n```go\nx := `a`\n```\n\n```text\n| a | b |\n|---|---|\n```\n```text\ngraph\n```\n"
	if diff := cmp.Diff(want, mdProse(answer)); diff != "" {
		t.Error(diff)
	}
}

func TestMarkdown(t *testing.T) {
	wantAll(t, string(Markdown(repairRun(t).Result, nil)),
		"## ✅ Succeeded: `fix-tests`\n\n1 file changed, 1 check passed.", "### Answer\n\n*"+ownWords+"*\n\n> `Mean` had **two** bugs",
		"| `mean.go` | modified | +4 −1 |", "- ✅ `go test` passed", "| `terminal` | `git push` | `policy.default` |",
		"- .git is put back, not read-only", "8 steps", `\$0.0320`)
}

func TestMarkdownFitsAPullRequest(t *testing.T) {
	res := filledWith(strings.Repeat("`<", 100_000))
	res.Output = fmt.Appendf(nil, "%s1%s", strings.Repeat("[", 5000), strings.Repeat("]", 5000))
	res.Changes, res.Denials = slices.Repeat(res.Changes, 5000), slices.Repeat(res.Denials, 1000)
	document := string(Markdown(res, slices.Repeat([]event.Check{{Name: "c", Output: res.Message}}, 50)))
	if len(document) > bodyLimit {
		t.Errorf("the summary has %d bytes", len(document))
	}
	wantAll(t, document, "Cut short here", "more in `result.json`", "### Checks", "### Denials", "### Not enforced", "no tokens")
}
