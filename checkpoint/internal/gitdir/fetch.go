package gitdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Fetch downloads the history of ref into root's git folder, and returns the refs that it got. It
// uses the HTTP transport alone: go-git's top package would bring ssh and more into the binary.
func Fetch(ctx context.Context, address, ref, root string) (Layout, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return Layout{}, errors.New("the repository's address is not a valid URL")
	}
	var auth transport.AuthMethod
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		auth, parsed.User = &http.BasicAuth{Username: parsed.User.Username(), Password: password}, nil
	}
	layout, err := fetch(ctx, parsed.String(), auth, ref, root)
	if err != nil {
		return Layout{}, fmt.Errorf("clone %s: %w", parsed, err)
	}
	return layout, nil
}

func fetch(ctx context.Context, address string, auth transport.AuthMethod, ref, root string) (layout Layout, err error) {
	endpoint, err := transport.NewEndpoint(address)
	if err != nil {
		return layout, err
	}
	session, err := http.DefaultClient.NewUploadPackSession(endpoint, auth)
	if err != nil {
		return layout, err
	}
	defer session.Close()
	offered, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return layout, err
	}
	layout, wants := choose(offered, ref)
	request := packp.NewUploadPackRequestFromCapabilities(offered.Capabilities)
	for _, unwanted := range []capability.Capability{capability.Sideband, capability.Sideband64k, capability.ThinPack} {
		request.Capabilities.Delete(unwanted)
	}
	request.Wants = wants
	pack, err := session.UploadPack(ctx, request)
	if err != nil {
		return layout, err
	}
	defer pack.Close()
	writer, err := dotgit.New(osfs.New(filepath.Join(root, ".git"))).NewObjectPack()
	if err != nil {
		return layout, err
	}
	_, err = io.Copy(writer, pack)
	return layout, errors.Join(err, writer.Close())
}

// choose picks the one ref that is named. For a commit's id it takes every branch and tag.
func choose(offered *packp.AdvRefs, ref string) (layout Layout, wants []plumbing.Hash) {
	layout.Refs = map[string]string{}
	if offered.Head != nil {
		layout.Head = offered.Head.String()
	}
	for _, link := range offered.Capabilities.Get(capability.SymRef) {
		if branch, ok := strings.CutPrefix(link, "HEAD:"); ok {
			layout.Head = "ref: " + branch
		}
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
