package forge

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// The forges themselves are tested through the binary, by TestPublish in internal/e2e.

func TestLocate(t *testing.T) {
	onGitHub := Location{GitHub, "https://api.github.com", "https://github.com/o/r.git", "o/r"}
	for _, c := range []struct {
		remote, api string
		kind        Kind
		want        Location
	}{
		{remote: "https://github.com/o/r", want: onGitHub},
		{remote: "https://me:dummy@GitHub.com/o/r.git/", want: onGitHub},
		{remote: "git@github.com:o/r.git", want: onGitHub},
		{remote: "ssh://git@ssh.github.com:443/o/r.git", want: onGitHub},
		{remote: "git@github.com:o/r", api: "https://api.github.com/", want: onGitHub},
		{remote: "https://acme.ghe.com/o/r",
			want: Location{GitHub, "https://api.acme.ghe.com", "https://acme.ghe.com/o/r.git", "o/r"}},
		{remote: "https://github.example.com/o/r",
			want: Location{GitHub, "https://github.example.com/api/v3", "https://github.example.com/o/r.git", "o/r"}},
		{remote: "git@gitlab.com:g/sub/r.git",
			want: Location{GitLab, "https://gitlab.com/api/v4", "https://gitlab.com/g/sub/r.git", "g/sub/r"}},
		{remote: "https://example.com/lab/g/r", api: "https://example.com/lab/api/v4",
			want: Location{GitLab, "https://example.com/lab/api/v4", "https://example.com/lab/g/r.git", "g/r"}},
		{remote: "https://codeberg.org/o/r",
			want: Location{Gitea, "https://codeberg.org/api/v1", "https://codeberg.org/o/r.git", "o/r"}},
		{remote: "http://example.com:3000/tea/o/r.git", kind: Gitea,
			want: Location{Gitea, "http://example.com:3000/tea/api/v1", "http://example.com:3000/tea/o/r.git", "o/r"}},
		{remote: "ssh://git@ssh.example.com:2222/o/r.git", api: "http://example.com:3000/api/v1",
			want: Location{Gitea, "http://example.com:3000/api/v1", "http://example.com:3000/o/r.git", "o/r"}},
		{remote: "https://me:dummy@example.com/o/r"},
		{remote: "https://notgithub.com/o/r"},
		{remote: "https://me:dummy@github.com/o"},
		{remote: "https://github.com/o/../r"},
		{remote: "https://me:dummy%@github.com/o/r"},
		{remote: "/srv/git/o/r.git", kind: GitHub},
		{remote: "file:///srv/git/o/r.git", kind: GitHub},
	} {
		got, err := Locate(c.remote, c.kind, c.api)
		if got != c.want || (err != nil) != (c.want == Location{}) || err != nil && strings.Contains(err.Error(), "dummy") {
			t.Errorf("%s: %+v, %v; want %+v", c.remote, got, err, c.want)
		}
	}
}

func TestRateLimit(t *testing.T) {
	now := time.Unix(1_800_000_000, 0).UTC()
	date := func(later time.Duration) string { return now.Add(later).Format(http.TimeFormat) }
	for _, c := range []struct {
		status  int
		header  map[string]string
		message string
		wait    time.Duration
		limited bool
	}{
		{429, map[string]string{"Retry-After": "7"}, "", 7 * time.Second, true},
		{429, map[string]string{"Retry-After": date(time.Hour + 9*time.Second), "Date": date(time.Hour)}, "",
			9 * time.Second, true},
		{429, map[string]string{"Retry-After": "-1"}, "", time.Minute, true},
		{429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": "1800000020"}, "", 20 * time.Second, true},
		{403, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1799999999"}, "", time.Second, true},
		{403, map[string]string{"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "1800003000"},
			"a secondary rate limit", time.Minute, true},
		{403, map[string]string{"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "1800003000"}, "not accessible", 0, false},
		{503, map[string]string{"Retry-After": "3"}, "", 3 * time.Second, false},
	} {
		header := http.Header{}
		for name, value := range c.header {
			header.Set(name, value)
		}
		if wait, limited := rateLimit(c.status, header, c.message, now); wait != c.wait || limited != c.limited {
			t.Errorf("%+v: got %s, %t", c, wait, limited)
		}
	}
}

func TestDiffLine(t *testing.T) {
	diff := Diff{files: splitDiff(`diff --git a/gone b/gone
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-x
diff --git "a/\303\251" "b/\303\251"
--- "a/\303\251"
+++ "b/\303\251"
@@ -1,2 +1,3 @@
 }
-old
+++ b/trap
+}
@@ -20 +21 @@ f(a, +1)
-last
\ No newline at end of file
+end
`)}
	for number, want := range map[int]Line{
		1: {Text: "}", oldNumber: 1}, 2: {Text: "++ b/trap"}, 3: {Text: "}", Twins: 1}, 21: {Text: "end"}, 0: {},
		4: {}, 20: {}, 22: {},
	} {
		if want.Text != "" {
			want.Path, want.Number = "é", number
		}
		if got, shown := diff.Line("é", number); got != want || shown != (want.Text != "") {
			t.Errorf("line %d is %+v, want %+v", number, got, want)
		}
	}
	if len(diff.files) != 2 || !diff.Changes("gone") || diff.Changes("trap") {
		t.Errorf("the files are %v", diff.files)
	}
}
