package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
)

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/git-upload-pack")
}

// everything makes a run, and a task that publishes it in every way, to a pull request of a person's.
func (s *forgeSite) everything() (dir string) {
	s.asPerson("main", "feature", "echo third >> deps.txt")
	s.publishes(fmt.Sprintf(`pull_request: {labels: [deps], reviewers: [person]}, comment: {number: %[1]d}, review: {number: %[1]d}, labels: {number: %[1]d, allow: [bug]}`,
		s.OpenPull("feature")))
	s.submits(toolInput{"labels": []string{"bug"}, "findings": []toolInput{{"path": "deps.txt", "line": 3, "body": "Why?"}}})
	return s.run(upgradeTo(2))
}

func (s *forgeSite) requireEverythingOnce(dir string) {
	s.t.Helper()
	ours, theirs := s.requireStates("open", "open"), s.Threads()[0]
	if len(theirs.Comments) != 2 || len(theirs.OnLines) != 1 || len(theirs.Labels) != 1 || len(ours.Labels) != 1 ||
		len(ours.Reviewers) != 1 {
		s.t.Errorf("the forge has %+v", s.Threads())
	}
	s.Play(nil)
	s.publishNothing(dir, 0, "unchanged unchanged unchanged unchanged")
}

// testLostReplies lets the forge carry out each request that makes something, and drops its reply.
func testLostReplies(t *testing.T, s *forgeSite) {
	dir := s.everything()
	var lost sync.Map
	s.Play(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		makes := r.Method == http.MethodPost && isWrite(r) && !strings.HasSuffix(r.URL.Path, "/labels") &&
			!strings.HasSuffix(r.URL.Path, "reviewers")
		if _, again := lost.LoadOrStore(r.Method+r.URL.Path, true); again || !makes {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	s.publish(dir, 0, "created created updated created")
	s.requireEverythingOnce(dir)
}

// testKilled kills publish each time that the forge has carried out one more write, until none is left.
func testKilled(t *testing.T, s *forgeSite) {
	dir := s.everything()
	var killedAt []string
	for finished := false; !finished; {
		cmd := s.Command("publish", dir, "--task", s.task)
		started := make(chan struct{})
		s.Play(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			<-started
			// Labels and reviewers are asked for again until the pull request says that they are there.
			request := fmt.Sprint(r.Method, r.URL.Path, r.ContentLength)
			if !isWrite(r) || slices.Contains(killedAt, request) {
				forward.ServeHTTP(w, r)
				return
			}
			forward.ServeHTTP(httptest.NewRecorder(), r)
			killedAt = append(killedAt, request)
			_ = cmd.Process.Kill()
		})
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		close(started)
		finished = cmd.Wait() == nil
		if cmd.ProcessState.ExitCode() > 0 {
			t.Fatalf("%s, after kills at %s", cmd.ProcessState, killedAt)
		}
	}
	if len(killedAt) < 8 {
		t.Errorf("killed only at %s", killedAt)
	}
	s.requireEverythingOnce(dir)
}

func testForgeLimits(t *testing.T, s *forgeSite) {
	s.reply.Store(&modeltest.Reply{Text: strings.Repeat("A long answer, with <angles>. ", 4000)})
	dir := s.run(upgradeTo(2))

	var requests atomic.Int32
	s.Play(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		w.Header().Set("Retry-After", "0")
		switch n := requests.Add(1); {
		case n%4 == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case n%4 == 2:
			http.Error(w, `{"message":"You have exceeded a secondary rate limit."}`, http.StatusForbidden)
		case r.ContentLength > 10_000:
			http.Error(w, "<html>413</html>", http.StatusRequestEntityTooLarge)
		default:
			w.Header().Del("Retry-After")
			forward.ServeHTTP(w, r)
		}
	})
	s.publish(dir, 0, "created")
	requireHolds(t, s.requireStates("open").Body, "`deps.txt`", "A long answer", "Cut short")

	s.Play(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	requireHolds(t, s.publish(dir, 7, "skipped").Hint, "publish again in 1h")
}

func testForgeRefusals(t *testing.T, s *forgeSite) {
	dir := s.run(upgradeTo(2))
	refused := func(code, hint string) {
		t.Helper()
		if got := s.publish(dir, 7, "skipped"); got.ReasonCode != code || !strings.Contains(got.Hint, hint) {
			t.Errorf("want %s and a hint of %q: %+v", code, hint, got)
		}
	}
	variable := strings.ToUpper(s.Kind) + "_TOKEN"
	holds := func(token string) { s.Env = append(s.Env, variable+"="+token) } // the last entry wins
	holds("dummy-token-that-is-wrong")
	refused("forge_token", variable+" must hold a token")
	holds(s.ReadToken)
	refused("forge_token", "the token in "+variable+" needs")
	holds("")
	s.Run(t, 2, s.task, "--publish")
	holds(s.Token + "\nsecond line")
	s.Run(t, 2, s.task, "--publish")
	holds(s.Token)

	s.Protect(nightlyBranch)
	refused("push_refused", "not protected")
	s.publishes("pull_request: {branch: main}")
	refused("branch_taken", "pull_request.branch")
	s.publishes("pull_request: {base: nosuch}")
	refused("no_base", "pull_request.base")
	s.publishes("comment: {number: 99}")
	refused("forge_not_found", "check the number")

	// A redirect to another server is not followed.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s went elsewhere", r.URL) }))
	defer elsewhere.Close()
	s.Play(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, elsewhere.URL+r.RequestURI, http.StatusTemporaryRedirect)
	})
	refused("forge_not_found", "present address")
	s.publishes("pull_request: {branch: free, reviewers: [nobody]}")
	refused("forge_not_found", "present address")
	s.requireStates()

	// The pull request is opened all the same, and gets its reviewer once the task is mended.
	s.Play(nil)
	unknown := s.publish(dir, 7, "skipped")
	requireHolds(t, unknown.URL, "/1")
	if s.Kind != "github" { // its own message names the fault
		requireHolds(t, unknown.Hint, "pull_request.reviewers")
	}
	s.publishes("pull_request: {branch: free, reviewers: ['@person']}")
	s.publish(dir, 0, "updated")
	if pull := s.requireStates("open"); !slices.Equal(pull.Reviewers, []string{forgetest.Person}) {
		t.Errorf("%+v", pull)
	}
}

// testRetriedLookUp fails once the request that asks whether a later run holds the pull request.
func testRetriedLookUp(t *testing.T, s *forgeSite) {
	s.publish(s.run(upgradeTo(2)), 0, "created")
	s.asPerson("main", "main", "echo one > other.txt")
	s.git("pull", "-q", "--ff-only", s.Direct, "main")
	later := s.run(upgradeTo(3))
	s.asPerson("main", "main", "echo two > other.txt")
	var comparisons atomic.Int32
	s.Play(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		compares := strings.Contains(r.URL.Path, "/compare/") || strings.HasSuffix(r.URL.Path, "/merge_base")
		if compares && comparisons.Add(1) == 2 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	})
	s.publish(later, 0, "updated")
	if comparisons.Load() < 4 {
		t.Errorf("%d comparisons: the step was not tried again", comparisons.Load())
	}
}
