package sandbox

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

// An Original is a folder that the workspace is a copy of. Whatever names its path, such as an editable
// install or PYTHONPATH, must get the copy. A backend that can mount shows the copy there. The others
// correct the variables and Python's paths, and hide the original.
type Original struct {
	Dir, Copy string
	Lent      []string // paths in Dir that stay readable while Copy has nothing in their place
}

func (o Original) inCopy(path string) string { return o.Copy + strings.TrimPrefix(path, o.Dir) }

// coverOriginals keeps the command from the originals, as far as it asks for that and the backend can.
func (s *Sandbox) coverOriginals(v *view, cmd Command) {
	if !s.canMount && !cmd.HideOriginals {
		return
	}
	for _, o := range s.cfg.Originals {
		if o.Dir == "/" || !fspath.IsDir(o.Dir) {
			continue
		}
		for _, path := range slices.Concat(o.Lent, []string{executable(), s.programsDir()}) {
			// A virtualenv's programs name their interpreter by its whole path, so its copy is of no use alone.
			needsItsPath := path == executable() || exists(filepath.Join(path, "pyvenv.cfg"))
			wanted := !exists(o.inCopy(path)) || !s.canMount && needsItsPath
			if wanted && fspath.Inside(o.Dir, path) && fspath.HasNoLinks(path) {
				v.readable = append(v.readable, path)
			}
		}
		if s.canMount {
			v.standIns = append(v.standIns, o)
		} else {
			v.hidden = append(v.hidden, o.Dir)
		}
	}
}

// followCopies points the variables that name a path in an original at its copy.
func (env variables) followCopies(originals []Original) {
	for name, value := range env {
		paths := filepath.SplitList(value)
		for i, path := range paths {
			for _, o := range originals {
				if fspath.Inside(o.Dir, path) && !fspath.Inside(o.Copy, path) && exists(o.inCopy(path)) {
					paths[i] = o.inCopy(path)
					env[name] = strings.Join(paths, string(filepath.ListSeparator))
				}
			}
		}
	}
}

//go:embed sitecustomize.py
var sitecustomize string

// redirectsPython reports whether Python must be told of the copies, since they can't be shown in their originals' place.
func (s *Sandbox) redirectsPython() bool { return len(s.cfg.Originals) > 0 && !s.canMount }

// writeSitecustomize puts the module that tells it in the folder of programs, which no command can write.
func (s *Sandbox) writeSitecustomize() error {
	copies := xslices.Map(s.cfg.Originals, func(o Original) [2]string { return [2]string{o.Dir, o.Copy} })
	list, _ := json.Marshal(copies) // it holds only text, and Python reads it as it is
	source := fmt.Appendf(nil, "COPIES = %s\n%s", list, sitecustomize)
	return os.WriteFile(filepath.Join(s.programsDir(), "sitecustomize.py"), source, 0o600)
}
