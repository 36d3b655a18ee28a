package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/patch"
	"agentrun/internal/gitdir"
)

// asStored makes a folder's files mean the very bytes of their blobs, whatever the user's settings are.
const asStored = "* -text -ident -working-tree-encoding\n"

// Excerpt makes dst a checkout of commit that has only what reading the patch needs: every folder and
// link, and the files that the patch names or would collide with. It takes the objects from the
// repository that holds from, and fails if any is missing there. dst is empty or missing.
func Excerpt(ctx context.Context, from, commit string, data []byte, dst string) error {
	files, err := patch.Read(data)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsafe, err)
	}
	source := gitdir.Find(from)
	defer source.Close()
	layout := gitdir.Layout{Head: commit, Borrowed: source.ObjectDirs()}
	layout.Files = map[string][]byte{"info/attributes": []byte(asStored)}
	if err := cmp.Or(makeEmpty(dst), gitdir.Create(dst, layout)); err != nil {
		return err
	}
	repo := gitdir.At(dst, false)
	defer repo.Close()
	tree, err := repo.TreeOf(repo.Commit())
	if err != nil {
		return err
	}
	entries, err := makeFolders(ctx, repo, tree, "")
	if err != nil {
		return err
	}
	concerns := concerned(files)
	for _, e := range entries {
		_, name := split(e.Path)
		needed := e.Mode == unix.S_IFLNK || name == ".gitattributes" || concerns(e.Path)
		if !needed || e.Mode == gitdir.ModeGitlink {
			continue
		}
		_, content, err := repo.Object(plumbing.Hash([]byte(e.ID)))
		if err != nil {
			return fmt.Errorf("read %s: %w", e.Path, err)
		}
		if err := create(dst+"/"+e.Path, withMode(0, e.Mode), false, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}

// concerned returns a test of whether a path is one that the files name, or lies above or below one.
func concerned(files []patch.File) func(path string) bool {
	named, above := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		for _, path := range []string{file.OldPath, file.NewPath} {
			if path == "" || len(path) > maxPathSize { // ReadPatch refuses the second kind
				continue
			}
			named[path] = true
			for parent := range parents(path) {
				above[parent] = true
			}
		}
	}
	return func(path string) bool {
		for parent := range parents(path) {
			if named[parent] {
				return true
			}
		}
		return named[path] || above[path]
	}
}
