package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
)

// The programs that agentrun adds to the PATH of confined commands. Each is a link to
// agentrun itself, which Helper knows by its name.
const (
	programGit        = "git"
	programApplyPatch = "apply_patch"
)

func (s *Sandbox) programsDir() string { return filepath.Join(s.root, "bin") }

func (s *Sandbox) linkPrograms() error {
	var names []string
	if _, err := exec.LookPath(programApplyPatch); err != nil { // the user's own stays in use
		names = append(names, programApplyPatch)
	}
	if _, err := exec.LookPath(programGit); err == nil && !s.canMount {
		names = append(names, programGit)
	}
	if err := os.Mkdir(s.programsDir(), 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Symlink(executable(), filepath.Join(s.programsDir(), name)); err != nil {
			return err
		}
	}
	if s.redirectsPython() {
		return s.writeSitecustomize()
	}
	return nil
}
