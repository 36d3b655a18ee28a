package batch

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"agentrun/internal/atomicfile"
	"agentrun/internal/event"
	"agentrun/internal/plainjson"
	"agentrun/runner/internal/rows"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

const maxPredictedPatch = 64 << 20

// resultLine is a line of results.jsonl: the item's result.json, and what it was run for.
type resultLine struct {
	ID   string            `json:"id"`
	Repo string            `json:"repo,omitempty"`
	Vars map[string]string `json:"vars,omitempty"`
	event.Result
}

func resultLineOf(item report.Item) resultLine {
	return resultLine{item.ID, item.Repo, item.Vars, item.Result}
}

type prediction struct {
	InstanceID string `json:"instance_id"`
	Model      string `json:"model_name_or_path"`
	Patch      string `json:"model_patch"`
}

func ended(result event.Result) bool {
	return result.Version != 0 && result.Status != event.Interrupted && result.Status != runlog.Running
}

// appendResult adds a line for whoever follows the batch. agentrun itself reads only the run folders.
func (f folder) appendResult(item report.Item) error {
	return f.exclusively(func() error { return rows.AppendLine(f.path(resultsFile), resultLineOf(item)) })
}

// rewrite makes results.jsonl anew, in the order of the items file, from all shards in the folder.
// It leaves out the pending items, which will add their own lines.
func (f folder) rewrite(pending map[string]bool, predictions bool, warn func(string)) error {
	return f.exclusively(func() error {
		items, _, err := Load(f.path())
		if err != nil {
			return err
		}
		items = slices.DeleteFunc(items, func(it report.Item) bool { return !ended(it.Result) || pending[it.ID] })
		err = writeLines(f.path(resultsFile), items, resultLineOf)
		if err != nil || !predictions {
			return err
		}
		return writeLines(f.path(predictionsFile), items, func(item report.Item) prediction {
			patch, err := patchText(item.Dir)
			if err != nil {
				warn(fmt.Sprintf("the prediction for %s is empty: %v", item.ID, err))
			}
			return prediction{item.ID, item.Result.Model, patch}
		})
	})
}

// writeLines replaces the file with one that has a line for each item.
func writeLines[T resultLine | prediction](path string, items []report.Item, line func(report.Item) T) error {
	return atomicfile.Stream(path, 0o644, func(w io.Writer) error {
		for _, item := range items {
			if err := plainjson.NewEncoder(w).Encode(line(item)); err != nil {
				return err
			}
		}
		return nil
	})
}

func patchText(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	patch, err := runlog.ReadPart(dir, runlog.PatchFile, maxPredictedPatch)
	if err == nil && !utf8.Valid(patch) {
		return "", errors.New("its patch is not UTF-8, so JSON can't carry it")
	}
	return string(patch), err
}
