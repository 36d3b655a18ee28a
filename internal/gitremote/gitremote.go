// Package gitremote fetches from, and pushes to, a git repository over HTTP. It uses go-git's HTTP
// transport alone, since the library's top package would bring ssh and more into the binary.
package gitremote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	"github.com/go-git/go-git/v5/storage/memory"
)

// Remote is a repository on a server.
type Remote struct {
	URL      string // without credentials
	endpoint *transport.Endpoint
	auth     transport.AuthMethod
	client   transport.Transport
}

// IsHTTP reports whether address is one that Open takes.
func IsHTTP(address string) bool {
	return strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://")
}

// WithToken returns address with the token as its password, unless it has a password already.
func WithToken(address, token string) string {
	token = strings.TrimSpace(token)
	parsed, err := url.Parse(address)
	if err != nil || token == "" || !IsHTTP(address) {
		return address
	}
	if _, has := parsed.User.Password(); has {
		return address
	}
	// Forges go by the token and ignore the name, except for special tokens whose address has one.
	name := "x-access-token"
	if parsed.User != nil {
		name = parsed.User.Username()
	}
	parsed.User = url.UserPassword(name, token)
	return parsed.String()
}

// Open makes no request. Credentials in the address are used, and never shown. client may be nil.
func Open(address string, client *http.Client) (*Remote, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the repository's address is not a valid URL")
	}
	r := &Remote{client: githttp.NewClient(client)}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		r.auth, parsed.User = &githttp.BasicAuth{Username: parsed.User.Username(), Password: password}, nil
	}
	r.URL = parsed.String()
	r.endpoint, err = transport.NewEndpoint(r.URL)
	return r, err
}

// NeedsToken reports whether err may mean that the repository is private.
func NeedsToken(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

// Listing is what a remote offers at one moment.
type Listing struct {
	*packp.AdvRefs
	session transport.UploadPackSession // it has followed any redirect
}

// List asks for the remote's branches and tags.
func (r *Remote) List(ctx context.Context) (*Listing, error) {
	session, err := r.client.NewUploadPackSession(r.endpoint, r.auth)
	if err != nil {
		return nil, err
	}
	offered, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return nil, err
	}
	return &Listing{offered, session}, nil
}

// DefaultBranch returns the name of the branch that HEAD points at, or "".
func (l *Listing) DefaultBranch() string {
	for _, link := range l.Capabilities.Get(capability.SymRef) {
		if branch, ok := strings.CutPrefix(link, "HEAD:refs/heads/"); ok {
			return branch
		}
	}
	return ""
}

// Tip returns the commit of a branch, which is zero if there is no such branch.
func (l *Listing) Tip(branch string) plumbing.Hash { return l.References["refs/heads/"+branch] }

func (l *Listing) request(wants []plumbing.Hash, shallow bool) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequestFromCapabilities(l.Capabilities)
	for _, unwanted := range []capability.Capability{capability.Sideband, capability.Sideband64k, capability.ThinPack} {
		request.Capabilities.Delete(unwanted)
	}
	request.Wants = wants
	if shallow && l.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		_ = request.Capabilities.Set(capability.Shallow) // it fails only for a wrong argument
	}
	return request
}

// Download adds the wanted commits to the git folder under root: with their history, or shallow without.
func (l *Listing) Download(ctx context.Context, wants []plumbing.Hash, shallow bool, root string) error {
	pack, err := l.session.UploadPack(ctx, l.request(wants, shallow))
	if err != nil {
		return cause(err)
	}
	defer pack.Close()
	writer, err := dotgit.New(osfs.New(filepath.Join(root, ".git"))).NewObjectPack()
	if err != nil {
		return err
	}
	_, err = io.Copy(writer, pack)
	return errors.Join(err, writer.Close())
}

// Commit downloads one commit object, and where the server allows it none of its files.
func (l *Listing) Commit(ctx context.Context, id plumbing.Hash) (plumbing.EncodedObject, error) {
	request := l.request([]plumbing.Hash{id}, true)
	if l.Capabilities.Supports(capability.Filter) {
		request.Filter = packp.FilterTreeDepth(0)
		_ = request.Capabilities.Set(capability.Filter) // as above
	}
	pack, err := l.session.UploadPack(ctx, request)
	if err != nil {
		return nil, cause(err)
	}
	defer pack.Close()
	objects := memory.NewStorage()
	if err := packfile.UpdateObjectStorage(objects, pack); err != nil {
		return nil, err
	}
	return objects.EncodedObject(plumbing.CommitObject, id)
}

// Refusal is a push that the server took in and turned down.
type Refusal struct {
	Reason string // git's own word, then what the server's hooks printed
}

func (e *Refusal) Error() string { return e.Reason }

// Push moves a branch, but only if it is still at from. A zero from makes the branch, and a zero to
// deletes it. objects holds what the server lacks.
func (r *Remote) Push(ctx context.Context, branch string, from, to plumbing.Hash, objects *memory.Storage) error {
	session, err := r.client.NewReceivePackSession(r.endpoint, r.auth)
	if err != nil {
		return err
	}
	offered, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return err
	}
	var messages bytes.Buffer
	request := packp.NewReferenceUpdateRequestFromCapabilities(offered.Capabilities)
	request.Commands = []*packp.Command{{Name: plumbing.NewBranchReferenceName(branch), Old: from, New: to}}
	if offered.Capabilities.Supports(capability.Sideband64k) {
		request.Progress = &messages
		_ = request.Capabilities.Set(capability.Sideband64k) // as above
	}
	if !to.IsZero() {
		request.Packfile, err = packOf(objects)
		if err != nil {
			return err
		}
	}
	report, err := session.ReceivePack(ctx, request)
	switch {
	case report != nil && err != nil:
		reason := report.UnpackStatus
		if reason == "ok" {
			reason = report.CommandStatuses[0].Status
		}
		return &Refusal{strings.Join(strings.Fields(reason+" "+messages.String()), " ")}
	case report == nil && err == nil:
		return fmt.Errorf("the server didn't say how the push went: %w", io.ErrUnexpectedEOF)
	}
	return cause(err)
}

// cause takes off a wrapper of go-git's that errors.As can't see through.
func cause(err error) error {
	if wrapper, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		return wrapper.Err
	}
	return err
}

func packOf(objects *memory.Storage) (io.ReadCloser, error) {
	var pack bytes.Buffer
	_, err := packfile.NewEncoder(&pack, objects, false).Encode(slices.Collect(maps.Keys(objects.Objects)), 0)
	return io.NopCloser(&pack), err
}

// WithoutCredentials drops an address's user and password. It works on the text, since an address with a mask in it
// can't be parsed.
func WithoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	if !isURL {
		return address
	}
	return scheme + "://" + rest[strings.LastIndexByte(host, '@')+1:]
}
