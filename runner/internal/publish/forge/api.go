package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	maxReply = 64 << 20
	maxPages = 1000
)

// api is a JSON API, and what the three forges do alike.
type api struct {
	root   string
	repo   string // the path below root at which the repository's own paths start
	header http.Header
	client *http.Client
	// pageSize is the query that asks for the largest pages.
	pageSize url.Values
	// marksBots says that a user has a Type. A token that may not ask who it is then belongs to a bot.
	marksBots bool

	user *user // the token's, once asked for
}

// user is an account. Only GitHub gives it a type.
type user struct {
	ID    int    `json:"id"`
	Login string `json:"login"` // not on GitLab
	Type  string `json:"type"`
}

func (a *api) path(format string, args ...any) string { return a.repo + fmt.Sprintf(format, args...) }

// raw makes a request, and returns the reply's body.
func (a *api) raw(ctx context.Context, method, path string, in any) ([]byte, http.Header, error) {
	var body io.Reader
	header := a.header.Clone()
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return nil, nil, err
		}
		body = bytes.NewReader(data)
		header.Set("Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, method, a.root+path, body)
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "agentrun")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if len(data) > maxReply {
		err = fmt.Errorf("%s: the reply is larger than %d MiB", describe(request), maxReply>>20)
	}
	return data, response.Header, err
}

// do makes a request. in and out may be nil.
func (a *api) do(ctx context.Context, method, path string, in, out any) error {
	data, _, err := a.raw(ctx, method, path, in)
	if err != nil || out == nil {
		return err
	}
	return decode(path, data, out)
}

func (a *api) get(ctx context.Context, path string, out any) error {
	return a.do(ctx, http.MethodGet, path, nil, out)
}

func decode(path string, data []byte, out any) error {
	if err := json.Unmarshal(data, out); err != nil {
		return fmt.Errorf("the reply from %s is not this forge's JSON: %w", path, err)
	}
	return nil
}

// each visits the items of every page. It counts the pages itself, and follows no address that a reply names.
func each[T any](ctx context.Context, a *api, path string, filter url.Values, visit func(T)) error {
	query := maps.Clone(a.pageSize)
	maps.Copy(query, filter)
	for page, seen := 1, 0; page <= maxPages; page++ {
		query.Set("page", strconv.Itoa(page))
		data, header, err := a.raw(ctx, http.MethodGet, path+"?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		var items []T
		if err := decode(path, data, &items); err != nil {
			return err
		}
		for _, item := range items {
			visit(item)
		}
		seen += len(items)
		total, _ := strconv.Atoi(header.Get("X-Total-Count")) // some of Gitea's lists have no links
		more := strings.Contains(header.Get("Link"), `rel="next"`) || header.Get("X-Next-Page") != "" || seen < total
		if !more || len(items) == 0 {
			return nil
		}
	}
	return errors.New(path + " has more than 1,000 pages")
}

// me returns the token's user, which is zero if the token may not ask.
func (a *api) me(ctx context.Context) (me user, err error) {
	if a.user == nil {
		if err := a.get(ctx, "/user", &me); err != nil && statusOf(err) != http.StatusForbidden {
			return me, err
		}
		a.user = &me
	}
	return *a.user, nil
}

// owner returns a test of whether the token's user is the author, since anyone can copy the marker by which
// a comment is recognised. Where the token may not ask who it is, the test passes whoever it could be.
func (a *api) owner(ctx context.Context) (func(user) bool, error) {
	me, err := a.me(ctx)
	if me.ID == 0 {
		return func(author user) bool { return !a.marksBots || author.Type == "Bot" }, err
	}
	return func(author user) bool { return author.ID == me.ID }, err
}

// text is the body of a request that writes a comment.
type text struct {
	Body string `json:"body"`
}

func (a *api) EditComment(ctx context.Context, comment Comment, body string) error {
	return a.do(ctx, comment.method, comment.path, text{body}, nil)
}

// draftTitle marks a title, for the forges that know a draft by it.
func draftTitle(pull Pull, prefix string) string {
	if pull.Draft && !strings.HasPrefix(strings.ToLower(pull.Title), strings.ToLower(prefix)) {
		return prefix + pull.Title
	}
	return pull.Title
}
