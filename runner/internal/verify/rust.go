package verify

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"agentrun/internal/layer"
	"agentrun/runner/internal/verify/rusttests"
)

// mixedFiles returns the two versions of each source file of the patch that may hold tests beside its code.
func (r *round) mixedFiles(testFiles []layer.Edit) (before, after []layer.Edit) {
	for _, edit := range r.subject.Patch {
		if !strings.HasSuffix(edit.Path, ".rs") || slices.Contains(layer.Paths(testFiles), edit.Path) {
			continue
		}
		old := r.checkout.Tracker.BaselineEdit(edit.Path)
		if isFile(old) && isFile(edit) {
			before, after = append(before, old), append(after, edit)
		}
	}
	return before, after
}

// isTestModule reports whether a Rust file is compiled only for tests: the "mod" line that brings it in, or one
// further up, is under #[cfg(test)]. The baseline's line counts, or else one that the patch adds to an old file.
// A new file keeps its tests, so it would not build without their module.
func (r *round) isTestModule(file string) bool {
	module, isRust := strings.CutSuffix(file, ".rs")
	for module = strings.TrimSuffix(module, "/mod"); isRust && module != "."; module = path.Dir(module) {
		dir := path.Dir(module)
		for _, parent := range []string{dir + "/lib.rs", dir + "/main.rs", dir + "/mod.rs", dir + ".rs"} {
			old := r.checkout.Tracker.BaselineEdit(path.Clean(parent))
			declared, forTests := rusttests.Module(textOf(old), path.Base(module))
			if i, patched := slices.BinarySearchFunc(r.subject.Patch, old, byPath); patched && isFile(old) && !declared {
				_, forTests = rusttests.Module(textOf(r.subject.Patch[i]), path.Base(module))
			}
			if forTests {
				return true
			}
		}
	}
	return false
}

func isFile(e layer.Edit) bool { return !e.Absent() && !e.IsDir() && !e.IsLink() }

// graftTests returns the edits that give each file of code the tests of its other version, where they differ.
func graftTests(code, others []layer.Edit) (edits []layer.Edit) {
	for i, file := range code {
		var grafted, other []byte
		own, err := contentOf(file)
		if err == nil {
			other, err = contentOf(others[i])
		}
		if err == nil {
			grafted = rusttests.Graft(own, other)
			if bytes.Equal(grafted, own) {
				continue
			}
		}
		edits = append(edits, layer.Edit{
			Path: file.Path, Mode: file.Mode, ID: fmt.Sprintf("%x", sha256.Sum256(grafted)),
			// A version that couldn't be read fails whoever makes the edit.
			Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(grafted)), err },
		})
	}
	return edits
}

func contentOf(e layer.Edit) ([]byte, error) {
	file, err := e.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
