package verify

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"

	"agentrun/internal/layer"
	"agentrun/runner/internal/verify/rusttests"
)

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
			if isFile(old) && !declared {
				_, forTests = rusttests.Module(textOf(r.subject.edit(old.Path)), path.Base(module))
			}
			if forTests {
				return true
			}
		}
	}
	return false
}

func isFile(e layer.Edit) bool { return !e.Absent() && !e.IsDir() && !e.IsLink() }

// graftTests returns the edit that gives a Rust file the tests of its other version, or none if they are the same.
func graftTests(file, other layer.Edit) []layer.Edit {
	if !isFile(file) || !isFile(other) {
		return nil
	}
	code, codeErr := contentOf(file)
	tests, testsErr := contentOf(other)
	grafted, err := rusttests.Graft(code, tests), cmp.Or(codeErr, testsErr)
	if err == nil && bytes.Equal(grafted, code) {
		return nil
	}
	return []layer.Edit{{
		Path: file.Path, Mode: file.Mode, ID: fmt.Sprintf("%x", sha256.Sum256(grafted)),
		// A version that couldn't be read fails whoever makes the edit.
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(grafted)), err },
	}}
}

func contentOf(e layer.Edit) ([]byte, error) {
	file, err := e.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
