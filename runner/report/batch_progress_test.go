package report_test

import (
	"io"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/runner/report"
)

func TestBatchProgressKeepsAStatusLineAndNeverWaitsForItsReader(t *testing.T) {
	reader, writer := io.Pipe()
	progress := report.NewBatchProgress(writer, report.ProgressOptions{Live: true, Width: 200})
	progress.Begin(3, 1, 0)
	progress.Started("a")
	progress.Event("a", event.Event{Tool: "grep", Data: &event.ToolStarted{}})
	for frame := make([]byte, 4096); !strings.Contains(string(frame), "a (grep)"); {
		if _, err := reader.Read(frame); err != nil {
			t.Fatal(err)
		}
	}

	// Nothing reads now.
	failed := report.Item{ID: "a", Result: event.Result{Status: event.Failed, Reason: "bad\x1b[2J\n::error::x"}}
	progress.Ended(failed)
	go func() {
		progress.Finish([]report.Item{failed}, "advice")
		_ = writer.Close()
	}()
	rest, _ := io.ReadAll(reader)
	if text := string(rest); !strings.Contains(text, "2/3 ✗ a  failed: bad") || !strings.HasSuffix(text, "  advice\n") ||
		strings.Contains(text, "\x1b[2J") || strings.Contains(text, "\n::") {
		t.Errorf("%q", text)
	}
}
