package gitdir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/gitremote"
)

// Fetch downloads the history of ref into root's git folder, and returns the refs that it got.
func Fetch(ctx context.Context, address, ref, root string) (Layout, error) {
	remote, err := gitremote.Open(address, nil)
	if err != nil {
		return Layout{}, err
	}
	offered, err := remote.List(ctx)
	if err != nil {
		return Layout{}, fmt.Errorf("clone %s: %w", remote.URL, err)
	}
	layout, wants := choose(offered, ref)
	if err := offered.Download(ctx, wants, false, root); err != nil {
		return Layout{}, fmt.Errorf("clone %s: %w", remote.URL, err)
	}
	return layout, nil
}

// ResolveRemote returns the commit that ref names on a server. If ref is the start of a commit's id, it returns that.
func ResolveRemote(ctx context.Context, address, ref string) (string, error) {
	if plumbing.IsHash(ref) {
		return strings.ToLower(ref), nil
	}
	remote, err := gitremote.Open(address, nil)
	if err != nil {
		return "", err
	}
	offered, err := remote.List(ctx)
	if err != nil {
		return "", fmt.Errorf("list %s: %w", remote.URL, err)
	}
	if (ref == "" || ref == "HEAD") && offered.Head != nil {
		return offered.Head.String(), nil
	}
	for _, name := range []string{ref, "refs/heads/" + ref, "refs/tags/" + ref} {
		if id, ok := offered.References[name]; ok {
			return cmp.Or(offered.Peeled[name], id).String(), nil
		}
	}
	if ref == "" || strings.Trim(ref, "0123456789abcdefABCDEF") != "" {
		return "", fmt.Errorf("%q names no branch or tag of %s", ref, remote.URL)
	}
	return strings.ToLower(ref), nil
}

// choose picks the one ref that is named. For a commit's id it takes every branch and tag.
func choose(offered *gitremote.Listing, ref string) (layout Layout, wants []plumbing.Hash) {
	layout.Refs = map[string]string{}
	if offered.Head != nil {
		layout.Head = offered.Head.String()
	}
	if branch := offered.DefaultBranch(); branch != "" {
		layout.Head = "ref: refs/heads/" + branch
	}
	if ref == "" || ref == "HEAD" {
		ref = strings.TrimPrefix(layout.Head, "ref: ")
	}
	take := func(wanted func(plumbing.ReferenceName) bool) {
		for name, id := range offered.References {
			if wanted(plumbing.ReferenceName(name)) && plumbing.ReferenceName(name).Validate() == nil {
				layout.Refs[name], wants = id.String(), append(wants, id)
			}
		}
	}
	take(func(name plumbing.ReferenceName) bool {
		return slices.Contains([]string{ref, "refs/heads/" + ref, "refs/tags/" + ref}, name.String())
	})
	if len(wants) == 0 {
		take(func(name plumbing.ReferenceName) bool { return name.IsBranch() || name.IsTag() })
		if offered.Head != nil {
			wants = append(wants, *offered.Head)
		}
	}
	for _, id := range offered.Shallows {
		layout.Files = map[string][]byte{"shallow": fmt.Appendf(layout.Files["shallow"], "%s\n", id)}
	}
	return layout, wants
}
