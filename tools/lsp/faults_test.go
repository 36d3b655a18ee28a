package lsp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

var one = at("a.txt", 1, "one")

func place(uri string) string {
	return fmt.Sprintf(`{"uri":%q,"range":{"start":{"line":0,"character":0},"end":{"line":0,"character":3}}}`, uri)
}

func answering(answer string) map[string]string {
	return map[string]string{"a.txt": "one\n", "answer.json": answer}
}

func TestPushedDiagnosticsAreNeverStale(t *testing.T) {
	for _, fault := range []string{"versioned", "unversioned"} {
		t.Run(fault, func(t *testing.T) {
			f := startFake(t, fault, allowAll, map[string]string{"a.txt": "bad\n"})
			f.succeeds("diagnostics", file("a.txt"), "a.txt:1:1: error: bad")
			f.write("a.txt", "good\n")
			f.succeeds("diagnostics", file("a.txt"), "No errors")
		})
	}
}

func TestSilenceIsNotACleanBill(t *testing.T) {
	f := startFake(t, "mute", allowAll, answering(""))
	f.clients[0].timeouts.push = 50 * time.Millisecond
	f.fails("diagnostics", file("a.txt"), "said nothing")
}

func TestWaitsForAServerThatIsNotReady(t *testing.T) {
	for _, fault := range []string{"indexes", "loads on open", "catches up"} {
		t.Run(fault, func(t *testing.T) {
			startFake(t, fault, allowAll, answering(place("ROOT/a.txt"))).succeeds("go_to_definition", one, "a.txt:1: one")
		})
	}
}

func TestServersRequests(t *testing.T) {
	startFake(t, "", allowAll, answering("ask")).fails("go_to_definition", one,
		"workspace/configuration [null,null] <nil>", "window/workDoneProgress/create null <nil>",
		"client/registerCapability null <nil>", `workspace/applyEdit {"applied":false`, "does not offer other")
}

func TestRestartsAreBounded(t *testing.T) {
	f := startFake(t, "", allowAll, answering("crash"))
	f.fails("go_to_definition", one, "exited during the call", "stack overflow")
	f.write("answer.json", "null")
	f.succeeds("go_to_definition", one, "found no definition")

	f.write("answer.json", "hang")
	f.clients[0].timeouts.call = 200 * time.Millisecond
	f.fails("go_to_definition", one, "did not answer within 200ms")
	f.fails("go_to_definition", one, "did not answer within 200ms")
	f.write("answer.json", "null")
	f.fails("go_to_definition", one, "gave up", "after 3 failures")
}

func TestCancellationIsNoFailure(t *testing.T) {
	f := startFake(t, "", allowAll, answering("hang"))
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(200*time.Millisecond, cancel)
	_, err := f.tool("go_to_definition").Run(ctx, `{"path":"a.txt","line":1,"symbol":"one"}`)
	if !errors.Is(err, context.Canceled) || f.clients[0].failures != 0 {
		t.Fatalf("got %v and %d failures", err, f.clients[0].failures)
	}
	f.write("answer.json", "[]")
	f.succeeds("go_to_definition", one, "found no definition")
}

func TestStartsOnFirstUseAndStopsOnClose(t *testing.T) {
	f := startFake(t, "", allowAll, answering("null"))
	if len(f.Tools()) != 4 || f.clients[0].session != nil {
		t.Fatal("want four tools and no process")
	}
	if err := f.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	process := f.clients[0].session.process
	f.Close()
	select {
	case <-process.Done():
	default:
		t.Error("the server outlived Close")
	}
	f.fails("go_to_definition", one, "shut down")
}

func TestServerThatWontStart(t *testing.T) {
	f := startFake(t, "exits", allowAll, answering(""))
	f.fails("diagnostics", file("a.txt"), "did not start", "no licence")
	f = startIn(t, f.w, Server{Name: "x", Command: []string{"no-such-language-server"}, Files: []string{"*"}})
	if err := f.Check(t.Context()); err == nil || !strings.Contains(err.Error(), "was not found. Install it") || !strings.Contains(err.Error(), "lsp.x.command") {
		t.Errorf("got %v", err)
	}
}

func TestServerCannotWriteTheWorkspace(t *testing.T) {
	f := startFake(t, "writes", allowAll, answering(""))
	f.fails("diagnostics", file("a.txt"), "wrote: open a.txt")
	f.holds(map[string]string{"a.txt": "one\n"})
}

func TestWrongPlaces(t *testing.T) {
	f := startFake(t, "", allowAll, map[string]string{"a.txt": "someone\n\none\n", "a.md": "one\n", "b.txt": "o\x00n\x00e\x00"})
	f.fails("go_to_definition", one, `"one" is not on line 1`, `"someone"`, `nearest line with "one" is 3`)
	f.fails("go_to_definition", at("a.txt", 1, "two"), `No line of the file has "two"`)
	f.fails("go_to_definition", at("a.txt", 4, "one"), "has no line 4: it has 3 lines")
	f.fails("go_to_definition", at("a.txt", 3, "one").nth(2), "no occurrence 2")
	f.fails("go_to_definition", at("a.txt", 3, " "), "symbol is empty")
	f.fails("rename_symbol", at("a.txt", 3, "one").to("a\nb"), "on one line")
	f.fails("diagnostics", file("a.md"), "only for *.txt")
	f.fails("diagnostics", file("b.txt"), "binary")
	f.fails("diagnostics", file("c.txt"), "c.txt")
}

func TestResultsHideWhatReadDenies(t *testing.T) {
	files := answering("[" + strings.Join([]string{
		place("ROOT/a.txt"), place("ROOT/key.txt"), place("ROOT/.env"), place("ROOT/link.txt"), place("ROOT/../x.txt"), place("jar:x"),
	}, ",") + "]")
	files["key.txt"] = strings.Repeat("x", 230) + workspacetest.Secret + "\n"
	f := startFake(t, "", allowAll, files)
	if err := errors.Join(os.WriteFile(filepath.Join(f.w.Root(), ".env"), []byte("PRIVATE=1\n"), 0o644), os.Symlink(".env", filepath.Join(f.w.Root(), "link.txt"))); err != nil {
		t.Fatal(err)
	}
	text := f.succeeds("find_references", one, "a.txt:1: one", "2 results in files that the policy does not let you read", "2 results outside the workspace")
	for _, unwanted := range []string{"PRIVATE", ".env", workspacetest.Secret[:8]} {
		f.lacks(text, unwanted)
	}
	f.fails("diagnostics", file("link.txt"), "denied")

	f.write("answer.json", changes(edit("a.txt"), edit(".env")))
	f.lacks(f.fails("rename_symbol", one.to("two"), "does not let you read"), ".env")
	f.holds(map[string]string{"a.txt": "one\n"})
}

func changes(list ...string) string { return `{"documentChanges":[` + strings.Join(list, ",") + `]}` }

func edits(newText string) string {
	return fmt.Sprintf(`[{"range":{"start":{"line":0,"character":0},"end":{"line":0,"character":3}},"newText":%q}]`, newText)
}

func edit(name string) string {
	return fmt.Sprintf(`{"textDocument":{"uri":"ROOT/%s","version":null},"edits":%s}`, name, edits("two"))
}

func moved(from, to string) string {
	return fmt.Sprintf(`{"kind":"rename","oldUri":"ROOT/%s","newUri":"ROOT/%s"}`, from, to)
}

func operation(kind, name string) string {
	return fmt.Sprintf(`{"kind":%q,"uri":"ROOT/%s"}`, kind, name)
}

func TestRenameIsAllOrNothing(t *testing.T) {
	before := map[string]string{"a.txt": "one\n", "b.txt": "one\n", "dir/c.txt": "one\n", "locked.txt": "one\n"}
	f := startFake(t, "", policy.Config{Default: policy.Allow, Write: policy.Section{Deny: []string{"locked*"}}}, before)
	for last, want := range map[string]string{
		edit("locked.txt"):                                           "write.deny",
		moved("b.txt", "locked2.txt"):                                "write.deny",
		operation("delete", "locked.txt"):                            "write.deny",
		moved("b.txt", "dir/c.txt"):                                  "exists",
		operation("create", "b.txt"):                                 "exists",
		edit("../outside.txt"):                                       "outside the workspace",
		edit("gone.txt"):                                             "gone.txt",
		operation("shred", "b.txt"):                                  "unknown kind",
		strings.ReplaceAll(edit("b.txt"), `"line":0`, `"line":9`):    "does not fit b.txt",
		moved("b.txt", "d.txt") + "," + operation("create", "b.txt"): "again after moving",
		moved("b.txt", "d.txt") + "," + moved("dir/c.txt", "d.txt"):  "two files",
	} {
		f.write("answer.json", changes(edit("a.txt"), last))
		f.fails("rename_symbol", one.to("two"), "nothing was renamed", want)
		f.holds(before)
	}
	f.write("answer.json", "null")
	f.fails("rename_symbol", one.to("two"), "found nothing to change")

	f.write("answer.json", changes(
		edit("a.txt"), moved("dir", "new"), edit("new/c.txt"),
		operation("create", "made.txt"), edit("made.txt"), operation("delete", "b.txt"),
	))
	revision := f.w.Revision()
	f.succeeds("rename_symbol", one.to("two"))
	f.holds(map[string]string{"a.txt": "two\n", "new/c.txt": "two\n", "made.txt": "two", "dir/c.txt": missing, "b.txt": missing})
	if made := f.w.Revision() - revision; made != 1 {
		t.Errorf("the rename made %d checkpoints", made)
	}

	f.write("answer.json", `{"changes":{"ROOT/a.txt":`+edits("six")+`}}`)
	f.succeeds("rename_symbol", at("a.txt", 1, "two").to("six"))
	f.holds(map[string]string{"a.txt": "six\n"})
}
