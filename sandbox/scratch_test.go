package sandbox

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestSharedTmp(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		name := rand.Text()
		f := setUp(t, Config{Backend: backend, Env: []string{"NAME=" + name}})
		if !f.SharesTmp() {
			f.fails(Command{Script: "echo x > /tmp/$NAME"}, "use $TMPDIR")
			return
		}
		f.ok("echo kept > /tmp/$NAME")
		equal(t, "in the next command", f.ok(`cat /tmp/$NAME "$TMPDIR/$NAME"`), "kept\nkept\n")
		equal(t, "on the host", exists("/tmp/"+name), false)

		// A link where the workspace is to be mounted must not be followed.
		if top, ok := strings.CutPrefix(f.cfg.Workspace, "/tmp/"); ok {
			top, _, _ = strings.Cut(top, "/")
			victim := testenv.Dir(t, nil)
			must(t, os.RemoveAll(f.TempDir()+"/"+top), os.Symlink(victim, f.TempDir()+"/"+top))
			f.ok("test ! -L /tmp/" + top + " && ! mv /tmp/" + top + " /tmp/moved")
		}
	})
}

func TestSharedBackgroundProcessesAreReported(t *testing.T) {
	everywhere(t, func(t *testing.T, backend string) {
		f := setUp(t, Config{Backend: backend})
		for script, left := range map[string]bool{
			"sleep 60 & exit 3":                     true,
			"(nohup sleep 60 >/dev/null &); exit 3": true,
			"exec 3> >(cat); exit 3":                false, // it ends with its parent
			"true & wait; true | cat; exit 3":       false,
		} {
			res, out := f.run(Command{Script: script, FromModel: true})
			if res.LeftProcesses != left || res.ExitCode != 3 {
				t.Errorf("%s: %+v\n%s", script, res, out)
			}
		}
		res, out := f.run(Command{Script: "echo said >&2; kill -TERM $$", FromModel: true})
		if res.ExitCode != 128+15 || out != "said\n" {
			t.Errorf("after a signal: %+v\n%s", res, out)
		}
	})
}
