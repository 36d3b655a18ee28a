package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/internal/xslices"
)

const (
	botToken    = "dummy-token-of-bot"
	readToken   = "dummy-token-to-read"
	personToken = "dummy-token-of-person"
	// pageSize is small, whatever is asked for, so that most lists have several pages.
	pageSize = 2
)

var userIDs = map[string]int{Bot: 1, Person: 2}

// standIn is what the stand-ins for GitHub and GitLab share: the repositories, and git over HTTP.
type standIn struct {
	t    testing.TB
	kind string
	root string
	mux  *http.ServeMux

	mu    sync.Mutex
	repos map[string]*repository
}

type repository struct {
	*standIn
	dir     string
	threads []*thread
	notes   []*note // a note's id is its index plus one
}

type thread struct {
	Thread
	mergeCommit string
}

type noteKind int

const (
	plainNote noteKind = iota
	reviewNote
	lineNote
)

type note struct {
	Comment
	id, thread int
	kind       noteKind
}

// call is a request to a repository's API.
type call struct {
	*http.Request
	*repository
	thread *thread     // the one that the path names, if it has a number
	header http.Header // the reply's
}

// failure is a reply that refuses a call.
type failure struct {
	status  int
	message string
}

func (f failure) Error() string { return f.message }

var errNotFound = failure{http.StatusNotFound, "Not Found"}

func newStandIn(t testing.TB, kind, apiPath string) (*standIn, *Forge) {
	s := &standIn{t: t, kind: kind, root: testenv.Dir(t, nil), mux: http.NewServeMux(), repos: map[string]*repository{}}
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard}
	s.mux.HandleFunc("/"+Person+"/", func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		switch pushes := strings.Contains(r.RequestURI, "git-receive-pack"); {
		case !slices.Contains([]string{botToken, readToken, personToken}, token):
			w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
			w.WriteHeader(http.StatusUnauthorized)
		case pushes && token == readToken:
			http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
		default:
			handler := *backend
			handler.Env = append(testenv.GitEnv(), "GIT_PROJECT_ROOT="+s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+token)
			handler.ServeHTTP(w, r)
		}
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s has no %s %s", kind, r.Method, r.RequestURI)
		http.NotFound(w, r)
	})
	server := httptest.NewServer(s.mux)
	t.Cleanup(server.Close)
	return s, &Forge{Kind: kind, Token: botToken, ReadToken: readToken, personToken: personToken, url: server.URL,
		apiPath: apiPath, create: s.create}
}

func (s *standIn) create(t testing.TB, name string) Page {
	r := &repository{standIn: s, dir: filepath.Join(s.root, Person, name+".git")}
	testenv.Git(t, s.root, "init", "-q", "--bare", "--template=", "-b", "main", r.dir)
	config := "[core]\nbare = true\n[receive]\nfsckObjects = true\nautoGC = false\n[uploadpack]\nallowFilter = true\n"
	testenv.WriteFiles(t, r.dir, map[string]string{"config": config})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repos[Person+"/"+name] = r
	return r
}

// handle serves one route. query lists the parameters that it takes; any other fails the test.
// serve returns the reply, which may be a failure.
func (s *standIn) handle(pattern, query string, serve func(call) any) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for name := range r.URL.Query() {
			if !slices.Contains(strings.Fields(query), name) {
				s.t.Errorf("%s takes no parameter %s", pattern, name)
			}
		}
		name := r.PathValue("project")
		if owner := r.PathValue("owner"); owner != "" {
			name = owner + "/" + r.PathValue("repo")
		}
		c := call{Request: r, repository: s.repos[name], header: w.Header()}
		var reply any
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case token != botToken && token != readToken:
			reply = failure{http.StatusUnauthorized, "Bad credentials"}
		case token == readToken && r.Method != http.MethodGet:
			reply = failure{http.StatusForbidden, "Resource not accessible with this token"}
		case name != "" && c.repository == nil, r.PathValue("number") != "" && !c.findThread():
			reply = errNotFound
		default:
			reply = serve(c)
		}
		w.Header().Set("Content-Type", "application/json")
		if refused, ok := reply.(failure); ok {
			w.WriteHeader(refused.status)
			reply = object{"message": refused.message}
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// findThread looks up the path's number. On GitHub a pull request is an issue too. On GitLab they are two things,
// so neither answers for the other.
func (c *call) findThread() bool {
	number, _ := strconv.Atoi(c.PathValue("number"))
	if number < 1 || number > len(c.threads) {
		return false
	}
	c.thread = c.threads[number-1]
	if strings.Contains(c.Pattern, "/issues/") {
		return c.thread.Branch == "" || c.kind == "github"
	}
	return c.thread.Branch != ""
}

// object is a reply. The replies are spelled out apart from the product's types, so that they can disagree.
type object = map[string]any

// read decodes the request's body. A field that the API lacks fails the test.
func (c call) read(into any) {
	decoder := json.NewDecoder(c.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil || c.Header.Get("Content-Type") != "application/json" {
		c.t.Errorf("%s %s as %q: %v", c.Method, c.URL.Path, c.Header.Get("Content-Type"), err)
	}
}

// text reads a request that has only a comment's body.
func (c call) text() string {
	var in struct{ Body string }
	c.read(&in)
	return in.Body
}

// page returns the page that the call asks for, and names the next one in the forge's own way.
func (c call) page(all []object) []object {
	number, _ := strconv.Atoi(c.URL.Query().Get("page"))
	number = max(number, 1)
	start, end := min(len(all), (number-1)*pageSize), min(len(all), number*pageSize)
	switch more := end < len(all); {
	case more && c.kind == "github":
		c.header.Set("Link", fmt.Sprintf(`<http://forge.test%s?page=%d>; rel="next"`, c.URL.Path, number+1))
	case more:
		c.header.Set("X-Next-Page", strconv.Itoa(number+1))
	case c.kind == "gitlab":
		c.header.Set("X-Next-Page", "")
	}
	return append([]object{}, all[start:end]...)
}

// noteOf returns the note that the call's path names, if it is of one of the kinds.
func (c call) noteOf(kinds ...noteKind) (*note, error) {
	id, _ := strconv.Atoi(c.PathValue("id"))
	if id < 1 || id > len(c.notes) || !slices.Contains(kinds, c.notes[id-1].kind) {
		return nil, errNotFound
	}
	return c.notes[id-1], nil
}

// git returns the empty string if git fails.
func (r *repository) git(args ...string) string {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), testenv.GitEnv()...)
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(bytes.TrimRight(out, "\n"))
}

func (r *repository) tip(branch string) string {
	return r.git("rev-parse", "--verify", "refs/heads/"+branch)
}

func (r *repository) open(t Thread) *thread {
	t.Number, t.State = len(r.threads)+1, "open"
	r.threads = append(r.threads, &thread{Thread: t})
	return r.threads[t.Number-1]
}

func (r *repository) hasOpenPull(branch, base string) bool {
	isIt := func(t *thread) bool { return t.State == "open" && t.Branch == branch && t.Base == base }
	return slices.ContainsFunc(r.threads, isIt)
}

func (r *repository) addNote(t *thread, kind noteKind, comment Comment) *note {
	r.notes = append(r.notes, &note{comment, len(r.notes) + 1, t.Number, kind})
	return r.notes[len(r.notes)-1]
}

func (c call) notesOf(show func(*note) object, kinds ...noteKind) (all []object) {
	for _, n := range c.notes {
		if n.thread == c.thread.Number && slices.Contains(kinds, n.kind) {
			all = append(all, show(n))
		}
	}
	return all
}

func (t *thread) addLabels(names []string) {
	t.Labels = xslices.SortedSet(append(t.Labels, names...))
}

// changed returns the hunks of each file that a pull request changes, in the order of their names.
func (c call) changed() (names, hunks []string) {
	between := c.thread.Base + "..." + c.thread.Branch
	for name := range strings.SplitSeq(strings.TrimSuffix(c.git("diff", "--name-only", "-z", between), "\x00"), "\x00") {
		_, rest, _ := strings.Cut(c.git("diff", between, "--", name), "\n@@")
		names, hunks = append(names, name), append(hunks, "@@"+rest)
	}
	return names, hunks
}

// shownLine says whether the diff shows a line of a file's new version, and its old number if it had one.
func (c call) shownLine(path string, line int) (old int, shown bool) {
	names, hunks := c.changed()
	at := slices.Index(names, path)
	if at < 0 {
		return 0, false
	}
	var from, to int
	for row := range strings.SplitSeq(hunks[at], "\n") {
		if fields := strings.Fields(row); row[0] == '@' {
			from, _ = strconv.Atoi(strings.Split(fields[1][1:], ",")[0])
			to, _ = strconv.Atoi(strings.Split(fields[2][1:], ",")[0])
		}
		switch {
		case row[0] == '+' && to == line:
			return 0, true
		case row[0] == ' ' && to == line:
			return from, true
		}
		from += strings.Count(" -", row[:1])
		to += strings.Count(" +", row[:1])
	}
	return 0, false
}

// What follows implements Page.

func (r *repository) locked() (unlock func()) {
	r.mu.Lock()
	return r.mu.Unlock
}

func (r *repository) Threads() (all []Thread) {
	defer r.locked()()
	for _, t := range r.threads {
		all = append(all, t.Thread)
	}
	for _, n := range r.notes {
		if t := &all[n.thread-1]; n.kind == lineNote {
			t.OnLines = append(t.OnLines, n.Comment)
		} else {
			t.Comments = append(t.Comments, n.Comment)
		}
	}
	return all
}

func (r *repository) OpenIssue() int { return r.OpenPull("") }

func (r *repository) OpenPull(branch string) int {
	defer r.locked()()
	return r.open(Thread{Title: "by a person", Branch: branch, Base: "main"}).Number
}

func (r *repository) Say(number int, text string) {
	defer r.locked()()
	r.addNote(r.threads[number-1], plainNote, Comment{Author: Person, Body: text})
}

func (r *repository) Close(number int) {
	defer r.locked()()
	r.threads[number-1].State = "closed"
}

func (r *repository) Merge(number int) {
	defer r.locked()()
	t := r.threads[number-1]
	tree := testenv.Git(r.t, r.dir, "merge-tree", "--write-tree", t.Base, t.Branch)
	t.State = "merged"
	t.mergeCommit = testenv.Git(r.t, r.dir, "commit-tree", tree, "-p", t.Base, "-p", t.Branch, "-m", "Merge")
	testenv.Git(r.t, r.dir, "update-ref", "refs/heads/"+t.Base, t.mergeCommit)
}

func (r *repository) Protect(branch string) {
	hook := "#!/bin/sh\nif grep -q ' refs/heads/" + branch + "$'; then\n" +
		"echo 'You may not push to protected branches.'; exit 1; fi\n"
	testenv.WriteFiles(r.t, r.dir, map[string]string{"hooks/pre-receive": hook})
	if err := os.Chmod(filepath.Join(r.dir, "hooks/pre-receive"), 0o755); err != nil {
		r.t.Fatal(err)
	}
}
