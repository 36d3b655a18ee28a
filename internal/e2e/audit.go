package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/reason"
	"agentrun/runner/runlog"
)

// Audit checks what must hold of every finished run's folder, however the run ended.
func Audit(dir string) (event.Result, error) {
	result, err := runlog.ReadResult(dir)
	if err != nil {
		return result, err
	}
	events, err := runlog.Read(dir)
	if err != nil {
		return result, err
	}
	patch, patchErr := os.ReadFile(filepath.Join(dir, runlog.PatchFile))
	_, summaryErr := os.Stat(filepath.Join(dir, runlog.SummaryFile))
	problems := []error{patchErr, summaryErr, auditEvents(events, result), auditKey(dir)}
	require := func(ok bool, problem string) {
		if !ok {
			problems = append(problems, errors.New(problem))
		}
	}
	require(fmt.Sprintf("%x", sha256.Sum256(patch)) == result.PatchSHA256, "patch_sha256 is not the patch's")
	require(result.Changed == (len(patch)+len(result.Unpatched) > 0), "changed disagrees with the patch")
	require(result.ExitCode == (&event.Ending{Status: result.Status, Code: result.ReasonCode}).ExitCode(), "exit_code disagrees with status")
	require(result.ExitCode == 0 || result.ReasonCode != "" && result.Reason != "", "the ending has no name")
	require(result.ReasonCode != reason.InternalError.Code, result.Reason)
	require(!result.Verified || len(result.Checks) > 0, "verified without checks")
	for _, check := range result.Checks {
		require(check.Passed || result.ExitCode != 0, "exit 0 with a failed check")
	}
	return result, errors.Join(problems...)
}

func auditEvents(events []event.Event, result event.Result) error {
	var finished event.Data
	open := map[[2]string]bool{}
	for i, e := range events {
		if e.Seq != i+1 || e.Time.IsZero() {
			return fmt.Errorf("event %d has seq %d and time %v", i+1, e.Seq, e.Time)
		}
		switch data := e.Data.(type) {
		case *event.AssistantMessage:
			for _, call := range data.ToolCalls {
				open[[2]string{e.Thread, call.ID}] = true
			}
		case *event.ToolFinished:
			if !open[[2]string{e.Thread, e.CallID}] {
				return fmt.Errorf("event %d answers %s, which is not open", e.Seq, e.CallID)
			}
			delete(open, [2]string{e.Thread, e.CallID})
		case *event.Result:
			finished = data
		}
	}
	// A resume that never reaches the model leaves the crash's calls for the next.
	if len(open) > 0 && result.Status != event.EnvironmentError && result.Status != event.Cancelled {
		return fmt.Errorf("calls without a result: %v", open)
	}
	logged, _ := json.Marshal(finished)
	if stored, _ := json.Marshal(result); !bytes.Equal(logged, stored) {
		return fmt.Errorf("run_finished differs from result.json:\n%s\n%s", logged, stored)
	}
	return nil
}

func auditKey(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(modeltest.Key)) {
			return fmt.Errorf("%s holds the key", path)
		}
		return err
	})
}
