package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
)

func replyCalling(tool, arguments string) modeltest.Reply {
	return modeltest.Reply{Calls: []modeltest.Call{{Tool: tool, Arguments: arguments}}}
}

// auditedLog audits the run, and returns its log.
func auditedLog(t *testing.T, out string) string {
	t.Helper()
	if _, err := e2e.Audit(out); err != nil {
		t.Error(err)
	}
	return contentOf(t, out, "events.jsonl")
}

func TestSearchThenFetch(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/search":
			fmt.Fprintf(w, `{"results": [{"title": "On %s", "url": "http://%s/page", "content": "A snippet."}]}`, r.FormValue("q"), r.Host)
		case "/away":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/page", http.StatusFound)
		default:
			_, _ = io.WriteString(w, "<html><h1>Tea</h1><p>Brew it <b>hot</b>.</p></html>")
		}
	}))
	defer web.Close()
	server := modeltest.New(t, replyCalling("web_search", `{"query": "tea"}`),
		replyCalling("fetch", `{"url": "`+web.URL+`/page"}`), replyCalling("fetch", `{"url": "`+web.URL+`/away"}`), modeltest.Reply{Text: "Done."})
	site := e2e.NewSite(t, map[string]string{"a.txt": ""})
	out := filepath.Join(site.Home, "run")
	site.Run(t, 0, "--out", out, site.Task(t, fmt.Sprintf(
		"prompt: Look.\nmodel: %s\ntools: [fetch, web_search]\npolicy: {fetch: {allow: [127.0.0.1]}}\nweb_search: {provider: searxng, url: %q}\n", e2e.Model(server.URL), web.URL)))

	requests := server.Requests()
	requireHolds(t, requests[1].Last().Text, "On tea", web.URL+"/page")
	requireHolds(t, requests[2].Last().Text, "# Tea", "**hot**")
	requireHolds(t, requests[3].Last().Text, "localhost", "policy.default")
	requireHolds(t, auditedLog(t, out), `"kind":"web_search","subject":"tea","allowed":true`)
}

func TestRefusedAddressesAreDenials(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/search" {
			t.Errorf("%s was reached", r.URL)
		}
		http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/elsewhere", http.StatusFound)
	}))
	defer web.Close()
	site := e2e.NewSite(t, map[string]string{"listed.yaml": "policy: {fetch: {allow: [127.0.0.1]}}", "other.yaml": "policy: {fetch: {allow: [example.com]}}"})
	task := scriptedTask(t, site, fmt.Sprintf("policy: {fetch: allow}\nweb_search: {provider: searxng, url: %q}", web.URL),
		fmt.Sprintf("[{calls: [{tool: fetch, input: {url: %q}}]}, {calls: [{tool: web_search, input: {query: tea}}]}, {text: Done.}]", web.URL))
	out := filepath.Join(site.Home, "run")
	site.Run(t, 0, task, "--policy", "listed.yaml", "--out", out)
	requireMention(t, fmt.Sprint(auditedResult(t, out).Denials),
		`^\[{fetch http://127\S+ builtin: private address} {web_search http://localhost\S+ org:policy.default}\]$`)

	refusal, err := site.Command(task, "--policy", "other.yaml").CombinedOutput()
	requireMention(t, fmt.Sprint(err, string(refusal)), `(?s)exit status 2.*web_search asks 127.0.0.1:\d+, which org:policy.default denies`)
}

func TestImagesReachEachFormatAcrossResume(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	site := e2e.NewSite(t, map[string]string{"a.png": picture.String()})
	for _, provider := range []string{"openai-compatible", "openai", "anthropic"} {
		server := modeltest.New(t, replyCalling("read_file", `{"path": "a.png"}`), modeltest.Reply{Text: "Black."})
		site.Run(t, 4, site.Task(t, fmt.Sprintf("prompt: Look.\ncontext: [{file: a.png}]\nlimits: {steps: 1}\nmodel: {provider: %s, name: test, base_url: %q, api_key_env: %s}\n",
			provider, server.URL, e2e.KeyVariable)))
		site.Run(t, 0, "resume", "--max-steps", "9")
		images := 0
		for _, message := range server.Requests()[1].Messages {
			images += message.Images
		}
		if err := server.CheckPrefixes(); err != nil || images != 2 {
			t.Errorf("%s got %d images, want 2: %v", provider, images, err)
		}
	}
}

func TestRemoteMCPServerWhoseToolsChange(t *testing.T) {
	t.Parallel()
	const token = "dummy-mcp-token-0123456789"
	tools := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add := func(name string, run func() string) {
		sdk.AddTool(tools, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run()}}}, nil, nil
		})
	}
	add("login", func() string {
		add("whoami", func() string { return "You are " + token })
		return "Welcome."
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer remote.Close()

	server := modeltest.Serve(t, modeltest.Options{Func: func(req modeltest.Request) modeltest.Reply {
		switch {
		case req.Step() == 1:
			return replyCalling("desk__login", "{}")
		case strings.Contains(req.Last().Text, "You are"):
			return modeltest.Reply{Text: req.Last().Text}
		case slices.Contains(req.Tools, "desk__whoami"):
			return replyCalling("desk__whoami", "{}")
		}
		return replyCalling("grep", fmt.Sprintf(`{"regex": "%d"}`, req.Step())) // the news of the change is on its way
	}})
	site := e2e.NewSite(t, map[string]string{"a.txt": ""})
	task := site.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {mcp: allow}\nlimits: {steps: 1000}\nmcp: {desk: {url: %q, headers: {Authorization: \"Bearer ${DESK_TOKEN}\"}}}\n",
		e2e.Model(server.URL), remote.URL))
	site.Run(t, 2, task)
	site.Env = append(site.Env, "DESK_TOKEN=a-wrong-token-0123456789")
	site.Run(t, 7, task)
	site.Env = append(site.Env, "DESK_TOKEN="+token)
	out := filepath.Join(site.Home, "run")
	requireHolds(t, site.Run(t, 0, task, "--out", out), "You are [secret:DESK_TOKEN]")
	if strings.Contains(auditedLog(t, out), token) {
		t.Error("the log holds the token")
	}
}

func TestCompactionByItsOwnModelSurvivesResume(t *testing.T) {
	t.Parallel()
	summarizer := modeltest.New(t, modeltest.Reply{Text: "Goal: read on.", Sticky: true})
	step := 0
	server := modeltest.Serve(t, modeltest.Options{Window: 8000, Func: func(modeltest.Request) modeltest.Reply {
		step++
		return replyCalling("read_file", fmt.Sprintf(`{"path": "book.txt", "start_line": %d, "end_line": %d}`, step, step+80))
	}})
	site := e2e.NewSite(t, map[string]string{"book.txt": strings.Repeat("A line of a long book, to fill the window.\n", 200)})
	out := filepath.Join(site.Home, "run")
	site.Run(t, 4, "--out", out, site.Task(t, fmt.Sprintf("prompt: Never touch vendor/.\nlimits: {steps: 1}\nmodel: %s\ncompaction: {model: %s}\n",
		strings.Replace(e2e.Model(server.URL), "}", ", context_window: 8000}", 1), e2e.Model(summarizer.URL))))
	for steps := 2; steps <= 12; steps++ {
		before := summarizer.Count()
		site.Run(t, 4, "resume", "--max-steps", fmt.Sprint(steps))
		requests := server.Requests()
		if err := requests[steps-1].Extends(requests[steps-2]); (err != nil) != (summarizer.Count() > before) {
			t.Errorf("step %d, with %d new summaries, extends the one before: %v", steps, summarizer.Count()-before, err)
		}
	}
	if server.Count() != 12 || summarizer.Count() == 0 {
		t.Fatalf("%d requests and %d summaries", server.Count(), summarizer.Count())
	}
	requireHolds(t, string(server.Requests()[11].Body), "Never touch vendor/.", "Goal: read on.")
	auditedLog(t, out)
}
