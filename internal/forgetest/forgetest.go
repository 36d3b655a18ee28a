// Package forgetest runs forges on loopback for tests: a real Gitea, and strict stand-ins for GitHub and
// GitLab that were written from their API descriptions and keep real git repositories.
package forgetest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"agentrun/internal/testenv"
)

// The forges have two users. agentrun is Bot, and a test acts as Person, who owns the repositories.
const (
	Bot    = "bot"
	Person = "person"
)

// Forge is a running forge.
type Forge struct {
	Kind      string
	Token     string // Bot's
	ReadToken string // Bot's, but it can't write

	url, apiPath string
	personToken  string
	create       func(t testing.TB, name string) Page
}

// Page is a repository as Person sees it and acts on it.
type Page interface {
	// Threads lists the issues and pull requests, the oldest first.
	Threads() []Thread
	OpenIssue() int
	OpenPull(branch string) int
	Say(number int, text string)
	Close(number int)
	Merge(number int)
	// Protect keeps Bot from pushing to the branch.
	Protect(branch string)
}

// Thread is an issue, or with Branch a pull request. The two share their numbers.
type Thread struct {
	Number            int
	State             string // open, closed or merged
	Branch, Base      string
	Title, Body       string
	Draft             bool
	Labels, Reviewers []string
	Comments          []Comment // with the bodies of reviews
	OnLines           []Comment
}

// Comment is a comment or a review. Only one on a line has a Path.
type Comment struct {
	Author, Body string
	Path         string
	Line         int
}

// Labels are those that every repository has.
var Labels = []string{"bug", "question", "deps"}

// Repo is a private repository. agentrun reaches it through a proxy of its own, which can play faults.
type Repo struct {
	Page
	*Forge
	Remote, API string // through the proxy
	Direct      string // for Person's git: past the proxy, with credentials

	mu     sync.Mutex
	writes []string
	fault  Fault
}

// Fault may answer a request in the forge's place. forward passes it on, and answers it.
type Fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// NewRepo makes a repository with the main branch of the one in dir.
func (f *Forge) NewRepo(t testing.TB, name, dir string) *Repo {
	t.Helper()
	target, _ := url.Parse(f.url)
	forward := httputil.NewSingleHostReverseProxy(target)
	repo := &Repo{Page: f.create(t, name), Forge: f}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repo.mu.Lock()
		fault := repo.fault
		if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/git-upload-pack") {
			repo.writes = append(repo.writes, r.Method+" "+r.URL.Path)
		}
		repo.mu.Unlock()
		if fault == nil {
			forward.ServeHTTP(w, r)
		} else {
			fault(w, r, forward)
		}
	}))
	t.Cleanup(proxy.Close)
	path := "/" + Person + "/" + name + ".git"
	repo.Remote, repo.API = proxy.URL+path, proxy.URL+f.apiPath
	repo.Direct = "http://" + Person + ":" + f.personToken + "@" + target.Host + path
	testenv.Git(t, dir, "push", "-q", repo.Direct, "main")
	if f.Kind == "gitea" { // it takes in a push in the background, and has no pull requests to list until then
		pulls := f.url + f.apiPath + "/repos/" + Person + "/" + name + "/pulls"
		await(t, "Gitea has taken in the first push", func() bool {
			return giteaCall("GET", pulls, Person, f.personToken, nil, nil) == nil
		})
	}
	return repo
}

// Play sends every request through fault, until it is called with nil.
func (r *Repo) Play(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

// Writes returns the requests since the last call that could change something, pushes included.
func (r *Repo) Writes() (writes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	writes, r.writes = r.writes, nil
	return writes
}
