package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

// A browser is a tab of headless Chromium, driven over a pair of pipes.
type browser struct {
	dir, session string
	requests     *os.File
	replies      *bufio.Reader
	id           int
}

func newBrowser(t *testing.T) *browser {
	b := &browser{dir: t.TempDir()}
	theirRequests, requests, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	cmd := exec.Command(chromium(t), "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--user-data-dir="+filepath.Join(b.dir, "profile"))
	if os.Getuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Args = append(cmd.Args, "about:blank")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirRequests, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	theirRequests.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		requests.Close()
		replies.Close()
	})
	check(t, replies.SetReadDeadline(time.Now().Add(3*time.Minute)))
	b.requests, b.replies = requests, bufio.NewReader(replies)
	target := b.call(t, "Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call(t, "Target.attachToTarget", `{"targetId":%q,"flatten":true}`, target).SessionID
	return b
}

func chromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Missing(t, "chromium is not installed")
	return ""
}

type browserResult struct {
	TargetID, SessionID, Data string
	Result                    struct{ Value json.RawMessage }
	ExceptionDetails          json.RawMessage
}

func (b *browser) call(t *testing.T, method, params string, args ...any) browserResult {
	t.Helper()
	b.id++
	_, err := fmt.Fprintf(b.requests, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.id, b.session, method, fmt.Sprintf(params, args...))
	check(t, err)
	for {
		message, err := b.replies.ReadBytes(0)
		check(t, err)
		var reply struct {
			ID     int
			Result browserResult
			Error  json.RawMessage
		}
		check(t, json.Unmarshal(message[:len(message)-1], &reply))
		if reply.Error != nil || reply.Result.ExceptionDetails != nil {
			t.Fatalf("%s: %s", method, message)
		}
		if reply.ID == b.id {
			return reply.Result
		}
	}
}

func (b *browser) open(t *testing.T, page string) {
	name := fmt.Sprintf("page%d.html", b.id)
	testenv.WriteFiles(t, b.dir, map[string]string{name: page})
	b.call(t, "Page.navigate", `{"url":%q}`, "file://"+filepath.Join(b.dir, name))
	for b.eval(t, "document.readyState + location.pathname.split('/').pop()") != "complete"+name {
		time.Sleep(10 * time.Millisecond)
	}
}

// eval returns a script's last value as a string.
func (b *browser) eval(t *testing.T, script string) string {
	t.Helper()
	quoted, _ := json.Marshal("{ const all = s => [...document.querySelectorAll(s)]; " + script + " }")
	value := b.call(t, "Runtime.evaluate", `{"expression":%s,"returnByValue":true}`, quoted).Result.Value
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func (b *browser) want(t *testing.T, script, want string) {
	t.Helper()
	if got := b.eval(t, script); got != want {
		t.Errorf("%s\n got %s\nwant %s", script, got, want)
	}
}

func TestPagesInChromium(t *testing.T) {
	testenv.Slow(t)
	b := newBrowser(t)

	t.Run("a run", func(t *testing.T) {
		b.open(t, shown(t, HTML, repairRun(t)))
		b.want(t, `all("h2").map(h => h.textContent).join()`, "Succeeded,Checks,Denials,Not enforced by the sandbox,Answer,Timeline,Final diff,Tokens and time by step")
		b.want(t, `all("#timeline .diff").map(d => d.querySelectorAll(".add").length).join()`, "1,3")
		b.want(t, `all("#diff .add").length`, "4")
		b.want(t, `all("svg a").filter(a => document.querySelector(a.getAttribute("href"))).length`, "12")
		const visibleSteps = `all(".step").filter(s => s.checkVisibility()).map(s => s.firstChild.textContent).join()`
		b.want(t, `all("#only-changes")[0].click(); `+visibleSteps, "3,5")
		b.want(t, `all("#only-trouble")[0].click(); `+visibleSteps, "1,3")
		for scheme, color := range map[string]string{"light": "rgb(246, 247, 249)", "dark": "rgb(15, 18, 23)"} {
			b.call(t, "Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%q}]}`, scheme)
			b.want(t, `getComputedStyle(document.body).backgroundColor`, color)
		}
	})

	t.Run("hostile text stays text", func(t *testing.T) {
		run := hostileRun(t, hostile)
		for scripts, page := range []string{shown(t, HTML, run), batchOutput(BatchHTML, []Item{{ID: hostile, Dir: hostile, Result: run.Result}})} {
			b.open(t, page)
			b.want(t, `all("script, img, [onerror], a:not([href^='#'])").length`, fmt.Sprint(scripts))
			wantAll(t, b.eval(t, `document.title`), "<script>document.title")
			wantAll(t, b.eval(t, `all("main")[0].textContent`), "<img src=x onerror=alert(1)>", "##[error]owned")
		}
	})

	t.Run("the policy stops a script that got in", func(t *testing.T) {
		b.open(t, strings.Replace(batchOutput(BatchHTML, nil), "<main>", "<main><script>document.title='owned'</script>", 1))
		b.want(t, `document.title`, "Batch · agentrun")
	})

	t.Run("sorting", func(t *testing.T) {
		b.open(t, batchOutput(BatchHTML, batchItems()))
		for _, click := range [][2]string{
			{"Item", "2,3,10"}, {"Item", "10,3,2"}, {"Steps", "2,10,3"}, {"Steps", "10,2,3"}, {"Time", "10,2,3"}, {"Tokens", "2,10,3"}, {"Cost", "10,2,3"},
		} {
			b.want(t, fmt.Sprintf(`all("button").find(b => b.textContent == %q).click(); all("td:first-child").map(c => c.textContent.slice(5)).join()`, click[0]), click[1])
		}
	})

	t.Run("a thousand steps", func(t *testing.T) {
		page := shown(t, HTML, longRun(t, 1000))
		if len(page) > 6<<20 {
			t.Errorf("the page has %d bytes", len(page))
		}
		b.open(t, page)
		b.want(t, `[all(".step").length, all("svg a").length, all("details[open]").length].join()`, "1000,400,0")
	})
}
