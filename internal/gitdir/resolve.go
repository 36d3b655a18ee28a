package gitdir

import (
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ResolveRef returns the commit that ref names among the refs of origin, and its branch if it names one.
func (r *Repo) ResolveRef(origin Layout, ref string) (branch, commit string, err error) {
	if ref == "" || ref == "HEAD" {
		ref = strings.TrimPrefix(origin.Head, "ref: ")
	}
	var ids []plumbing.Hash
	for _, prefix := range []string{"", "refs/heads/", "refs/tags/", "refs/remotes/", "refs/remotes/origin/"} {
		if id, ok := origin.Refs[prefix+ref]; ok && ids == nil {
			ids = append(ids, plumbing.NewHash(id))
			if strings.HasPrefix(prefix+ref, "refs/heads/") {
				branch = prefix + ref
			}
		}
	}
	if ids == nil {
		ids = r.Expand(ref)
	}
	if len(ids) != 1 {
		return "", "", fmt.Errorf("%q names no branch, tag or single commit of the repository", ref)
	}
	for id, depth := ids[0], 0; depth < 10; depth++ {
		kind, data, err := r.Object(id)
		if err != nil {
			return "", "", fmt.Errorf("read %s: %w", ref, err)
		}
		if kind == plumbing.CommitObject {
			return branch, id.String(), nil
		}
		var tag object.Tag
		if tag.Decode(Encoded(kind, data)) != nil {
			break
		}
		id = tag.Target
	}
	return "", "", fmt.Errorf("%q is not a commit", ref)
}
