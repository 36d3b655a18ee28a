package e2e_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
)

// The linker ignores a -X whose variable is gone, and the compiler a tag that no file has.
func TestReleaseFlagsStillApply(t *testing.T) {
	t.Parallel()
	for _, file := range []string{".goreleaser.yaml", "action.yml"} {
		requireHolds(t, projectText(t, file), "-X agentrun/runner/cli.version=", "urfave_cli_no_docs")
	}
	sources, _ := filepath.Glob(filepath.Join(e2e.Root, "runner/cli/*.go"))
	declared := false
	for _, path := range sources {
		declared = declared || strings.Contains(projectText(t, path), "\nvar version string\n")
	}
	if !declared {
		t.Error("runner/cli has no variable named version")
	}

	cmd := exec.Command("go", "list", "-deps", "-tags", "urfave_cli_no_docs", ".")
	cmd.Dir = e2e.Root
	if out, err := cmd.Output(); err != nil || strings.Contains(string(out), "md2man") {
		t.Errorf("the tag no longer leaves out the man page generator: %v", err)
	}
}
