package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
)

// The server rejects a request that is over its window, or that parts a call
// from its result, and the task doesn't say how large the window is.
func TestThousandStepsInASmallWindow(t *testing.T) {
	slow(t)
	t.Parallel()
	const steps = 1000
	var step, summaries atomic.Int64
	var last atomic.Pointer[modeltest.Request]
	server := modeltest.Serve(t, modeltest.Options{Window: 8000, NoRecord: true, Func: func(req modeltest.Request) modeltest.Reply {
		if len(req.Tools) == 0 {
			return modeltest.Reply{Text: fmt.Sprintf("Goal: read on. Summary %d.", summaries.Add(1))}
		}
		last.Store(&req)
		n := step.Add(1)
		if n == steps {
			return modeltest.Reply{Text: "Read it all."}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "read_file", Arguments: fmt.Sprintf(`{"path":"book.txt","start_line":%d,"end_line":%d}`, n, n+20)}}}
	}})
	site := e2e.NewSite(t, map[string]string{"book.txt": strings.Repeat("A line of a long book, to fill the window.\n", 2*steps)})
	task := site.Task(t, fmt.Sprintf("prompt: Read the book, and never touch vendor/.\ninstructions: Keep to British spelling.\nmodel: %s\nlimits: {steps: 2000}\n", e2e.Model(server.URL)))
	out := filepath.Join(site.Home, "run")
	site.Run(t, 0, task, "--out", out, "--quiet")

	if result, err := e2e.Audit(out); err != nil || result.Steps != steps || summaries.Load() < 20 {
		t.Errorf("%d steps, %d summaries: %v", result.Steps, summaries.Load(), err)
	}
	for _, want := range []string{"Read the book, and never touch vendor/.", "Keep to British spelling.", fmt.Sprintf("Summary %d.", summaries.Load())} {
		if !last.Load().Contains(want) {
			t.Errorf("the last request lacks %q", want)
		}
	}
}
