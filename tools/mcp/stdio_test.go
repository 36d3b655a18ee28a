package mcp

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/tools"
)

func failsToStart(t *testing.T, servers ...Server) string {
	t.Helper()
	_, err := Connect(t.Context(), newWorkspace(t, allowAll), servers)
	ending, ok := errors.AsType[*event.Ending](err)
	if !ok || ending.Code != "mcp_failed" || ending.ExitCode() != 7 {
		t.Fatalf("got %#v, want the ending mcp_failed", err)
	}
	return ending.Reason + "\n" + ending.Hint
}

func TestServerThatWontStart(t *testing.T) {
	t.Parallel()
	slow := local(t, "mute")
	slow.Name = "slow"
	contains(t, failsToStart(t, slow, local(t, "exits")), `"s" did not start`, "the token [secret:TEST_SECRET] has expired")

	slow.StartupTimeout = 200 * time.Millisecond
	contains(t, failsToStart(t, slow), "did not answer in time", "mcp.slow.startup_timeout")
	contains(t, failsToStart(t, Server{Name: "s", Command: []string{"no-such-mcp-server"}}), "no-such-mcp-server", "is installed")
}

func TestCancelledStart(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, allowAll)
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := Connect(ctx, w, []Server{local(t, "mute")}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
}

func TestLogsOnStdoutArePassedOver(t *testing.T) {
	t.Parallel()
	connect(t, allowAll, local(t, "chatty")).succeeds("s__echo", `{"text": "hi"}`, "echo hi")
}

func TestServerThatDiesLater(t *testing.T) {
	t.Parallel()
	f := connect(t, allowAll, local(t, ""))
	f.fails("s__die", `{}`, "has stopped", "out of memory")
	f.fails("s__echo", `{}`, "has stopped", "out of memory")
}

func TestOversizedMessage(t *testing.T) {
	t.Parallel()
	connect(t, allowAll, local(t, "")).fails("s__flood", `{}`, "more than 16 MiB")
}

func TestTimeoutWhileThePipeIsFull(t *testing.T) {
	t.Parallel()
	server := local(t, "deaf")
	server.Timeout = 100 * time.Millisecond
	connect(t, allowAll, server).fails("s__echo", `{"text": "`+strings.Repeat("x", 1<<20)+`"}`, "did not answer within 100ms")
}

func TestFileEffectsAreJudged(t *testing.T) {
	t.Parallel()
	f := connect(t, policy.Config{Default: policy.Allow, Write: policy.Section{Deny: []string{"*.lock"}}}, local(t, ""))
	if access := f.tool("s__write").Access; access != tools.Changes {
		t.Errorf("access = %v", access)
	}
	f.succeeds("s__write", `{"text": "notes.txt"}`)
	if changes := f.w.ChangedSince(0); len(changes) != 1 || changes[0].Path != "notes.txt" {
		t.Errorf("checkpointed %v, want notes.txt", changes)
	}
	f.succeeds("s__write", `{"text": "go.lock"}`, "go.lock", "write.deny")
	if _, err := os.Stat(filepath.Join(f.w.Root(), "go.lock")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the forbidden file was not taken out: %v", err)
	}
}

func TestCloseEndsTheProcess(t *testing.T) {
	t.Parallel()
	f := connect(t, allowAll, local(t, "deaf"))
	f.Close()
	select {
	case <-f.clients[0].session.conn.(*stdioConnection).process.Done():
	default:
		t.Error("the server outlived Close")
	}
}
