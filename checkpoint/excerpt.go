package checkpoint

import (
	"cmp"
	"context"
	"fmt"

	"agentrun/internal/gitdir"
	"agentrun/internal/patch"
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
	named := &pathSet{}
	for _, file := range files {
		for _, path := range []string{file.OldPath, file.NewPath} {
			if path != "" && len(path) <= maxPathSize { // ReadPatch refuses a longer one
				named.add(path)
			}
		}
	}
	_, err = writeFiles(ctx, dst, named)
	return err
}
