package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

const (
	giteaPassword = "dummy-password"
	giteaPatience = 2 * time.Minute
	giteaConfig   = `RUN_USER = %s
WORK_PATH = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[3]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
`
)

// Gitea starts the real Gitea, with an empty environment. Its lists have pages of two.
func Gitea(t testing.TB) *Forge {
	t.Helper()
	g := newGiteaServer(t)
	g.run("migrate")
	for _, name := range []string{Bot, Person} {
		g.run("admin", "user", "create", "--username", name, "--password", giteaPassword, "--email",
			name+"@example.com", "--must-change-password=false")
	}
	var log bytes.Buffer
	web := g.command("web")
	web.Stdout, web.Stderr, web.WaitDelay = &log, &log, time.Second
	if err := web.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-web.Process.Pid, syscall.SIGKILL)
		_ = web.Wait()
		if t.Failed() {
			t.Logf("Gitea's log:\n%s", &log)
		}
	})
	await(t, "Gitea answers", func() bool {
		response, err := http.Get(g.url + "/api/healthz")
		return err == nil && response.Body.Close() == nil
	})
	forge := &Forge{Kind: "gitea", url: g.url, apiPath: "/api/v1", personToken: g.token(Person, "all")}
	forge.Token = g.token(Bot, "write:repository", "write:issue", "read:user")
	forge.ReadToken = g.token(Bot, "read:repository", "read:issue")
	forge.create = func(t testing.TB, name string) Page {
		page := giteaPage{t, forge, "/repos/" + Person + "/" + name}
		page.must("POST", "/user/repos", object{"name": name, "private": true, "default_branch": "main"}, nil)
		page.must("PUT", page.path+"/collaborators/"+Bot, object{"permission": "write"}, nil)
		for _, label := range Labels {
			page.must("POST", page.path+"/labels", object{"name": label, "color": "#cccccc"}, nil)
		}
		return page
	}
	return forge
}

type giteaServer struct {
	t                 testing.TB
	program, dir, url string
	as                *syscall.Credential
}

//nolint:usetesting // another user can't enter t.TempDir
func newGiteaServer(t testing.TB) *giteaServer {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	g := &giteaServer{t: t, program: testenv.Program(t, "gitea")}
	account, err := user.Current()
	must(err)
	// Gitea waits for the disk after each of hundreds of changes to its tables, so memory saves seconds.
	g.dir, err = os.MkdirTemp("/dev/shm", "agentrun-gitea-")
	if err != nil {
		g.dir, err = os.MkdirTemp("", "agentrun-gitea-")
	}
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(g.dir) })
	// The hooks and the program must be where they can be run, which /dev/shm may not be.
	files, err := os.MkdirTemp("", "agentrun-gitea-")
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(files) })
	if os.Getuid() == 0 { // Gitea doesn't run as root, and nobody else may be able to reach root's copy
		account, err = user.Lookup("nobody")
		must(err)
		id, _ := strconv.Atoi(account.Uid)
		g.as = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
		must(exec.Command("install", "-m", "755", g.program, files).Run())
		g.program = filepath.Join(files, "gitea")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	port := listener.Addr().(*net.TCPAddr).Port
	must(listener.Close())
	g.url = fmt.Sprint("http://127.0.0.1:", port)
	config := fmt.Sprintf(giteaConfig+"[repository]\nROOT = %[4]s/repositories\n", account.Username, g.dir, port, files)
	must(os.WriteFile(filepath.Join(g.dir, "app.ini"), []byte(config), 0o600))
	must(exec.Command("chown", "-R", account.Uid, g.dir, files).Run())
	return g
}

func (g *giteaServer) command(args ...string) *exec.Cmd {
	cmd := exec.Command(g.program, append([]string{"--config", filepath.Join(g.dir, "app.ini")}, args...)...)
	gitDir := filepath.Dir(testenv.Program(g.t, "git"))
	cmd.Dir, cmd.Env = g.dir, []string{"HOME=" + g.dir, "PATH=" + gitDir + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: g.as, Setpgid: true}
	return cmd
}

func (g *giteaServer) run(args ...string) {
	if out, err := g.command(args...).CombinedOutput(); err != nil {
		g.t.Fatalf("gitea %s: %v\n%s", args, err, out)
	}
}

func (g *giteaServer) token(name string, scopes ...string) string {
	var made struct{ SHA1 string }
	request := object{"name": scopes[0], "scopes": scopes}
	if err := giteaCall("POST", g.url+"/api/v1/users/"+name+"/tokens", name, giteaPassword, request, &made); err != nil {
		g.t.Fatal(err)
	}
	return made.SHA1
}

func giteaCall(method, url, name, secret string, in, out any) error {
	body, _ := json.Marshal(in)
	request, _ := http.NewRequest(method, url, bytes.NewReader(body))
	request.SetBasicAuth(name, secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s %s", method, url, response.Status, reply)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(reply, out)
}

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(giteaPatience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

type giteaPage struct {
	t     testing.TB
	forge *Forge
	path  string
}

func (p giteaPage) call(method, path string, in, out any) error {
	return giteaCall(method, p.forge.url+"/api/v1"+path, Person, p.forge.personToken, in, out)
}

func (p giteaPage) must(method, path string, in, out any) {
	p.t.Helper()
	if err := p.call(method, path, in, out); err != nil {
		p.t.Fatal(err)
	}
}

// giteaEntry is any of the things that the tests read.
type giteaEntry struct {
	ID, Number, Position int
	State, Title, Body   string
	Name, Login, Path    string
	Label                string
	Merged, Draft        bool
	User, Head, Base     *giteaEntry
	Labels               []giteaEntry
	Pull                 *giteaEntry  `json:"pull_request"`
	Reviewers            []giteaEntry `json:"requested_reviewers"`
}

func (p giteaPage) get(format string, args ...any) (entries []giteaEntry) {
	p.must("GET", p.path+fmt.Sprintf(format, args...), nil, &entries)
	return entries
}

func (p giteaPage) pages(path string) (all []giteaEntry) {
	for page := 1; ; page++ {
		entries := p.get("%spage=%d", path, page)
		if len(entries) == 0 {
			slices.SortFunc(all, func(a, b giteaEntry) int { return a.ID - b.ID })
			return all
		}
		all = append(all, entries...)
	}
}

func (p giteaPage) Threads() (all []Thread) {
	for _, issue := range p.pages("/issues?state=all&") {
		t := Thread{Number: issue.Number, State: issue.State, Title: issue.Title, Body: issue.Body}
		for _, label := range issue.Labels {
			t.Labels = append(t.Labels, label.Name)
		}
		for _, comment := range p.get("/issues/%d/comments", t.Number) {
			t.Comments = append(t.Comments, Comment{Author: comment.User.Login, Body: comment.Body})
		}
		if issue.Pull != nil {
			p.addPull(&t)
		}
		all = append(all, t)
	}
	return all
}

func (p giteaPage) addPull(t *Thread) {
	var pull giteaEntry
	p.must("GET", fmt.Sprint(p.path, "/pulls/", t.Number), nil, &pull)
	t.Branch, t.Base, t.Draft = pull.Head.Label, pull.Base.Label, pull.Draft
	if pull.Merged {
		t.State = "merged"
	}
	for _, review := range p.pages(fmt.Sprintf("/pulls/%d/reviews?", t.Number)) {
		if review.State == "REQUEST_REVIEW" {
			t.Reviewers = append(t.Reviewers, review.User.Login)
			continue
		}
		t.Comments = append(t.Comments, Comment{Author: review.User.Login, Body: review.Body})
		for _, c := range p.get("/pulls/%d/reviews/%d/comments", t.Number, review.ID) {
			t.OnLines = append(t.OnLines, Comment{c.User.Login, c.Body, c.Path, c.Position})
		}
	}
}

func (p giteaPage) OpenIssue() int {
	var issue giteaEntry
	p.must("POST", p.path+"/issues", object{"title": "by a person"}, &issue)
	return issue.Number
}

// OpenPull waits, since Gitea takes in a push some time after it has answered.
func (p giteaPage) OpenPull(branch string) int {
	var pull giteaEntry
	await(p.t, "Gitea opens a pull request", func() bool {
		return p.call("POST", p.path+"/pulls", object{"title": "by a person", "head": branch, "base": "main"}, &pull) == nil
	})
	return pull.Number
}

func (p giteaPage) Say(number int, text string) {
	p.must("POST", fmt.Sprintf("%s/issues/%d/comments", p.path, number), object{"body": text}, nil)
}

func (p giteaPage) Close(number int) {
	p.must("PATCH", fmt.Sprint(p.path, "/issues/", number), object{"state": "closed"}, nil)
}

func (p giteaPage) Merge(number int) {
	await(p.t, "Gitea merges", func() bool {
		err := p.call("POST", fmt.Sprintf("%s/pulls/%d/merge", p.path, number), object{"Do": "merge"}, nil)
		if err != nil && !strings.Contains(err.Error(), "try again later") {
			p.t.Fatal(err)
		}
		return err == nil
	})
}

func (p giteaPage) Protect(branch string) {
	p.must("POST", p.path+"/branch_protections", object{"rule_name": branch}, nil)
}
