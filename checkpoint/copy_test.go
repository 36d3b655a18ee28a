package checkpoint

import (
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestCopy(t *testing.T) {
	t.Parallel()
	src := upstream(t) + "/origin"
	sh(t, src, `git remote add origin https://user:TOKEN@example.com/r; git config http.extraHeader 'Authorization: TOKEN'
		mkdir -p .git/hooks .git/info; echo TOKEN | tee .git/hooks/pre-commit > .env; echo .env > .git/info/exclude
		echo staged >> a.txt; git add a.txt; echo dirty >> a.txt; ln -s a.txt link; rm d/b.txt; mkdir out; echo TOKEN > out/log`)
	copied, err := Copy(t.Context(), src, src+"/inside", src+"/out")
	check(t, err)
	same(t, "Borrowed", copied.Borrowed, src+"/.git/objects")
	equal(t, "status", testenv.Git(t, copied.Dir, "status", "--short"), "MM a.txt\n D d/b.txt\n?? link")
	equal(t, "secrets", sh(t, copied.Dir, "grep -rl TOKEN . || true"), "")
	testenv.Git(t, copied.Dir, "fsck")
	if _, err := Copy(t.Context(), src, copied.Dir); err == nil {
		t.Error("copied into a folder that is not empty")
	}
}

func TestTheBaselineOfANewCopyIsWhatAScanFinds(t *testing.T) {
	t.Parallel()
	src := upstream(t) + "/origin"
	sh(t, src, `echo dirty >> a.txt; ln -s b.txt d/link; chmod 600 d/b.txt; mkdir -p d/a/in d/a-b; touch d/a.c d/a/in/x d/a-b/y d/a0
		for i in $(seq 30); do mkdir d/$i; (cd d/$i; touch $(seq 10) ../$i.c); done`) // enough for a parallel scan
	for _, workspace := range []string{src, src + "/d"} {
		listed, err := ListFolder(t.Context(), workspace)
		check(t, err)
		copied, err := listed.Copy(t.Context(), &Copier{}, testenv.Dir(t, nil))
		check(t, err)
		quick, scanned := start(t, copied.Dir, func(o *Options) { o.Listing = listed }), start(t, copied.Dir)
		equal(t, "size", quick.view.size, scanned.view.size)
		for path, want := range scanned.view.all() {
			if got := quick.view.at(path); got.State != want.State || got.stamp != want.stamp {
				t.Errorf("%s: got %+v, want %+v", path, got, want)
			}
		}
		files := slices.DeleteFunc(slices.Clone(listed.found), func(u update) bool { return !u.isFile() })
		if !slices.IsSortedFunc(files, func(a, b update) int { return strings.Compare(a.path, b.path) }) {
			t.Errorf("the files are out of order: %v", files)
		}
	}
}

func TestClone(t *testing.T) {
	t.Parallel()
	top := upstream(t)
	sh(t, top+"/origin", `git tag -am v1 v1 HEAD~; git checkout -qb side; echo '*.txt eol=crlf' > .gitattributes; ln -s a.txt link; chmod +x a.txt
		git add . 2>/dev/null; git commit -qm side; git checkout -q main; git gc -q; echo uncommitted > a.txt`)
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "TOKEN" {
			http.Error(w, "who are you", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	remote := strings.Replace(server.URL, "://", "://user:TOKEN@", 1) + "/origin"
	first := testenv.Git(t, top+"/origin", "rev-parse", "HEAD~")

	for _, ref := range []string{"", "side", "v1", first, first[:9]} {
		want := testenv.Dir(t, nil)
		sh(t, want, "git clone -q "+top+"/origin .; git checkout -q "+ref+"; rm *.txt */*.txt; git checkout -q .")
		for _, url := range []string{top + "/origin", remote} {
			cloned, err := Clone(t.Context(), url, ref, testenv.Dir(t, nil))
			check(t, err)
			equal(t, "files of "+ref, snapshot(t, cloned.Dir, asGit), snapshot(t, want, asGit))
			const state = "git status --short; git branch --show-current; git log --format=%H; git fsck --no-dangling; grep -rl TOKEN . || true"
			equal(t, "git's view of "+ref, sh(t, cloned.Dir, state), sh(t, want, state))
		}
	}
	for _, c := range []struct{ url, ref, message string }{
		{remote, "nope", `"nope" names no branch`},
		{strings.Replace(remote, "TOKEN", "TOKEN2", 1), "", "authentication"},
		{"ssh://user:TOKEN@localhost/r", "", "can't clone over ssh"},
		{"git@localhost:r", "", "ssh is not supported"},
	} {
		_, err := Clone(t.Context(), c.url, c.ref, testenv.Dir(t, nil))
		if err == nil || !strings.Contains(err.Error(), c.message) || strings.Contains(err.Error(), "TOKEN") {
			t.Errorf("Clone of %s: %v", c.url, err)
		}
	}
}

func TestCloneRefusesUnsafeTrees(t *testing.T) {
	t.Parallel()
	for _, entries := range []string{`040000 tree $T\t.GIT`, `040000 tree $T\t..`, `120000 blob $B\tx\n040000 tree $T\tx`} {
		src := testenv.Repo(t, files{"config": ".."})
		commit := sh(t, src, `T=$(git rev-parse HEAD:); B=$(git rev-parse HEAD:config); git commit-tree -m x $(printf "`+entries+`\n" | git mktree)`)
		top := testenv.Dir(t, nil)
		if _, err := Clone(t.Context(), src, commit, top+"/clone"); err == nil {
			t.Errorf("cloned a tree with %s", entries)
		}
		equal(t, "beside the clone", sh(t, top, "ls -A"), "clone")
	}
}
