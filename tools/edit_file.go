package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"agentrun/internal/secret"
	"agentrun/tools/internal/edit"
	"agentrun/tools/workspace"
)

type editFileInput struct {
	Path  string        `json:"path"`
	Edits []replacement `json:"edits"`
}

type replacement struct {
	OldText string `json:"old_text" jsonschema:"Copied from the file; must occur exactly once"`
	NewText string `json:"new_text"`
}

// EditFile returns the tool edit_file.
func EditFile(w *workspace.Workspace) Tool {
	const description = "Change a file by replacing text. Edits apply in order; if one fails, none applies."
	return New("edit_file", description, Changes, func(ctx context.Context, in editFileInput) (Result, error) {
		if len(in.Edits) == 0 {
			return Result{}, fmt.Errorf(`edits is empty. `+
				`A right call is {"path": %q, "edits": [{"old_text": "a - b", "new_text": "a + b"}]}`, in.Path)
		}
		var applied []edit.Applied
		var form string
		_, err := w.Edit(ctx, func(e *workspace.Edit) error {
			before, err := e.Read(in.Path)
			if err != nil {
				return err
			}
			var after []byte
			after, applied, err = applyMasked(before, in.Edits, w.Masker())
			if err != nil {
				return fmt.Errorf("nothing was changed in %s: %w", in.Path, err)
			}
			form = formNote(before, after)
			return e.Write(in.Path, after)
		})
		if errors.Is(err, fs.ErrNotExist) {
			return Result{}, fmt.Errorf("%w\nTo create a file, use write_file", explainPath(ctx, w, in.Path, err))
		} else if err != nil {
			return Result{}, explainPath(ctx, w, in.Path, err)
		}
		return Result{Text: describeEdits(in.Path, applied) + form + ignoredNote(w, in.Path)}, nil
	})
}

// applyMasked tries the edits first on the file as the model sees it, so that
// no error quotes part of a secret or confirms a guess at one.
func applyMasked(content []byte, edits []replacement, mask *secret.Masker) ([]byte, []edit.Applied, error) {
	masked := []byte(mask.String(string(content)))
	after, applied, err := applyAll(masked, edits)
	if err != nil || bytes.Equal(masked, content) {
		return after, applied, err
	}
	after, applied, err = applyAll(content, edits)
	if err != nil {
		return nil, nil, errors.New("old_text reaches into a [secret:…], which only stands for a value. " +
			"Leave that part out of the edit")
	}
	return after, applied, nil
}

func applyAll(before []byte, edits []replacement) ([]byte, []edit.Applied, error) {
	content, applied := before, make([]edit.Applied, len(edits))
	for i, r := range edits {
		var err error
		content, applied[i], err = edit.Apply(content, r.OldText, r.NewText)
		if err != nil {
			if len(edits) > 1 {
				err = fmt.Errorf("edit %d of %d failed, so send them all again: %w", i+1, len(edits), err)
			}
			return nil, nil, err
		}
	}
	if bytes.Equal(content, before) {
		return nil, nil, errors.New("new_text is what the file already has. " +
			"Put the present text in old_text, and the changed text in new_text")
	}
	return content, applied, nil
}

func describeEdits(path string, applied []edit.Applied) string {
	var places []string
	note := ""
	for _, a := range applied {
		places = append(places, fmt.Sprintf("line %d", a.Line))
		if a.Loose {
			note = " The white space of old_text differed from the file's, so new_text was indented like the file."
		}
	}
	return fmt.Sprintf("Edited %s at %s.%s", path, strings.Join(places, ", "), note)
}
