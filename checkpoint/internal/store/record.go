package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

// State is what a path holds. The zero State is an absent path.
type State struct {
	Mode uint32        // type and permission bits, as stat reports them
	Lost bool          // the content was never read, and ID only tells versions apart
	ID   plumbing.Hash // of the bytes on disk, as a git blob
	Size int64
}

// Exists reports whether the path holds anything.
func (s State) Exists() bool { return s.Mode != 0 }

// IsDir reports whether the path is a folder.
func (s State) IsDir() bool { return s.Mode&syscall.S_IFMT == syscall.S_IFDIR }

// IsRegular reports whether the path is a plain file.
func (s State) IsRegular() bool { return s.Mode&syscall.S_IFMT == syscall.S_IFREG }

// IsLink reports whether the path is a symbolic link.
func (s State) IsLink() bool { return s.Mode&syscall.S_IFMT == syscall.S_IFLNK }

// GitMode is the mode as git records it.
func (s State) GitMode() uint32 {
	switch {
	case !s.Exists() || s.IsLink() || s.IsDir():
		return s.Mode & syscall.S_IFMT
	case s.Mode&0o100 != 0:
		return 0o100755
	}
	return 0o100644
}

// Same reports whether git would see no difference. Checkouts differ in the other permission bits.
func (s State) Same(other State) bool { return s.ID == other.ID && s.GitMode() == other.GitMode() }

// Change is one path before and after a checkpoint.
type Change struct {
	Path          string
	Before, After State
	EOL           string // how git normalises its line endings: "", "text" or "auto"
	Unpatchable   string
}

// FolderChange is a folder's mode before and after a checkpoint; 0 if it is absent.
type FolderChange struct {
	Path          string
	Before, After uint32
}

// Record is one commit of the store.
type Record struct {
	ID      int // 0 if only folders changed
	Label   string
	Changes []Change
	Folders []FolderChange
}

const (
	subjectFormat = "checkpoint %d %q\n"
	stateFormat   = "%o %s %d %t"
	fileFormat    = "file %q " + stateFormat + " " + stateFormat + " %q %q\n"
	folderFormat  = "folder %q %o %o\n"
)

func (r Record) message() string {
	text := append(fmt.Appendf(nil, subjectFormat, r.ID, r.Label), '\n')
	for _, c := range r.Changes {
		a, b := c.Before, c.After
		text = fmt.Appendf(text, fileFormat, c.Path, a.Mode, a.ID, a.Size, a.Lost, b.Mode, b.ID, b.Size, b.Lost,
			c.EOL, c.Unpatchable)
	}
	for _, f := range r.Folders {
		text = fmt.Appendf(text, folderFormat, f.Path, f.Before, f.After)
	}
	return string(text)
}

func parseRecord(message string) (r Record, err error) {
	subject, body, _ := strings.Cut(message, "\n\n")
	if _, err := fmt.Sscanf(subject+"\n", subjectFormat, &r.ID, &r.Label); err != nil {
		return r, err
	}
	for line := range strings.Lines(body) {
		var path string
		if strings.HasPrefix(line, "folder ") {
			var f FolderChange
			_, err = fmt.Sscanf(line, folderFormat, &f.Path, &f.Before, &f.After)
			path, r.Folders = f.Path, append(r.Folders, f)
		} else {
			var c Change
			var before, after string
			a, b := &c.Before, &c.After
			_, err = fmt.Sscanf(line, fileFormat, &c.Path, &a.Mode, &before, &a.Size, &a.Lost,
				&b.Mode, &after, &b.Size, &b.Lost, &c.EOL, &c.Unpatchable)
			a.ID, b.ID = plumbing.NewHash(before), plumbing.NewHash(after)
			path, r.Changes = c.Path, append(r.Changes, c)
		}
		// ValidPath wants UTF-8, which a file's name need not be.
		isLocal := path != "." && fs.ValidPath(strings.ToValidUTF8(path, "?"))
		if err == nil && (!isLocal || strings.Contains("/"+path, "/.git/")) {
			err = errors.New("bad path " + strconv.Quote(path))
		}
		if err != nil {
			return r, err
		}
	}
	return r, nil
}
