package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A mirroring says how an entry of the user's cache appears in the private one.
type mirroring int

const (
	leaveOut  mirroring = iota
	linkFiles           // a link to a file; a folder is made anew, so that commands can add to it
	linkWhole           // a link, also to a folder
	copyFile            // for a file that its tool writes in place
)

func linkUnlessLock(name string) mirroring {
	if ext := filepath.Ext(name); ext == ".lock" || ext == ".lck" || strings.HasPrefix(name, ".locks") {
		return leaveOut
	}
	return linkFiles
}

// mirror saves fetching again what setup fetched. It keeps what the private cache
// already holds, and what it fails to mirror, the tool downloads.
func (s *Sandbox) mirror(from, to string, how func(name string) mirroring) {
	temp, err := os.OpenRoot(s.TempDir()) // earlier commands may have planted links
	if err != nil {
		return
	}
	defer func() { _ = temp.Close() }()
	to = strings.TrimPrefix(to, s.TempDir()+"/")
	_ = fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		source, target, kind := filepath.Join(from, name), filepath.Join(to, name), how(name)
		switch {
		case name == ".", entry.IsDir() && (kind == linkFiles || kind == copyFile):
			return temp.MkdirAll(target, 0o700)
		case kind == copyFile && entry.Type().IsRegular():
			copyInto(temp, source, target)
		case kind != leaveOut:
			_ = temp.Symlink(source, target)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

func copyInto(root *os.Root, source, target string) {
	in, err := os.Open(source)
	if err != nil {
		return
	}
	defer closeFiles(in)
	out, err := root.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	defer closeFiles(out)
	if _, err := io.Copy(out, in); err != nil {
		_ = root.Remove(target)
	}
}
