package fspath

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestRel(t *testing.T) {
	for _, c := range []struct{ folder, path, want string }{ // want is empty for a path outside
		{"/a", "/a", "."},
		{"/a", "/a/b/c", "b/c"},
		{"/a/", "/a/b/", "b"},
		{"/a", "/a/..b", "..b"},
		{"/a", "/x/../a/b", "b"},
		{"/", "/", "."},
		{"/", "/a", "a"},
		{"a", "a/b", "b"},
		{".", "a", "a"},
		{"/a", "/ab", ""},
		{"/a/b", "/a", ""},
		{"/a", "/a/../b", ""},
		{"/a", "a", ""},
		{"/a", "", ""},
		{"/", "a", ""},
		{".", "/a", ""},
		{".", "../a", ""},
		{"..", "../../a", ""},
		{"", "/a", ""},
		{"", "", ""},
	} {
		got, inside := Rel(c.folder, c.path)
		if got != c.want || inside != (c.want != "") || Inside(c.folder, c.path) != inside {
			t.Errorf("Rel(%q, %q) = %q, %v; want %q", c.folder, c.path, got, inside, c.want)
		}
	}
}

func TestReadRegular(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("file", []byte("text"), 0o600), os.Symlink("file", "link"), syscall.Mkfifo("pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path  string
		flags int
		limit int64
		want  error
	}{
		{"link", 0, 4, nil},
		{"link", syscall.O_NOFOLLOW, 4, syscall.ELOOP},
		{"file", 0, 3, fs.ErrInvalid},
		{"pipe", 0, 4, fs.ErrInvalid},
		{".", 0, 1 << 20, fs.ErrInvalid},
		{"missing", 0, 4, fs.ErrNotExist},
	} {
		data, _, err := ReadRegular(c.path, c.flags, c.limit)
		if !errors.Is(err, c.want) || (string(data) == "text") != (err == nil) {
			t.Errorf("%+v: got %q, %v", c, data, err)
		}
	}
}

func TestRemoveTreeOpensClosedFoldersAndFollowsNoLink(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("tree/a/b/c", 0o700), os.Mkdir("other", 0o500), os.Symlink("../../other", "tree/a/link"),
		os.Chmod("tree/a/b", 0), os.Chmod("tree/a", 0o500))
	if err = errors.Join(err, RemoveTree("tree")); err != nil || Exists("tree") {
		t.Fatalf("the tree stays: %v", err)
	}
	if info, err := os.Stat("other"); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("the link's target was changed: %v, %v", info, err)
	}
}

func TestHasDotGit(t *testing.T) {
	for path, want := range map[string]bool{
		".git": true, "a/.GIT/config": true, `a\.git`: true, "GIT~1": true, ".git. /a": true, ".git::$INDEX_ALLOCATION": true,
		".g\u200cit": true, "": false, ".gitignore": false, "a.git/b": false, "git": false,
	} {
		if HasDotGit(path) != want {
			t.Errorf("HasDotGit(%q) = %v", path, !want)
		}
	}
}
