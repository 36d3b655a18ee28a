package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// TestScripts runs each file in testdata/script against the real binary. A
// script starts in $WORK, and keeps its repository in $WORK/ws. Every run that
// it finishes is audited at its end.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Setup: setUp, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"agentrun": agentrun, "exits": exits, "needs": needs, "repo": repo, "serve": serve,
			"json": jsonField, "requests": requests, "sent": sent, "prefixes": prefixes, "await": await, "slow": slow,
		},
	})
}

func setUp(env *testscript.Env) error {
	home := filepath.Join(env.WorkDir, "home")
	env.Vars = append(env.Vars, append(e2e.Env(home), "ROOT="+e2e.Root)...)
	env.Values[testingKey{}] = env.T()
	env.Defer(func() {
		_ = filepath.WalkDir(env.WorkDir, func(path string, _ fs.DirEntry, _ error) error {
			// A script that damages a run on purpose keeps it under the name tampered.
			if filepath.Base(path) == runlog.ResultFile && !strings.Contains(path[len(env.WorkDir):], "tampered") {
				if _, err := e2e.Audit(filepath.Dir(path)); err != nil {
					env.T().Fatal(fmt.Sprintf("%s: %v", filepath.Dir(path), err))
				}
			}
			return nil
		})
	})
	return os.MkdirAll(home, 0o755)
}

type testingKey struct{}

// agentrun ARGS… must exit 0.
func agentrun(ts *testscript.TestScript, neg bool, args []string) {
	exits(ts, neg, append([]string{"0", "agentrun"}, args...))
}

// exits CODE PROGRAM ARGS… must exit with that code.
func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARGS...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}

// needs PROGRAM… skips the script if one is missing, except in CI.
func needs(ts *testscript.TestScript, _ bool, args []string) {
	for _, program := range args {
		testenv.Program(ts.Value(testingKey{}).(testing.TB), program)
	}
}

// slow leaves the script to the slow tests.
func slow(ts *testscript.TestScript, _ bool, _ []string) {
	testenv.Slow(ts.Value(testingKey{}).(testing.TB))
}

// repo DIR enters DIR, and makes it a repository with one commit.
func repo(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.MkdirAll(ts.MkAbs(args[0]), 0o755))
	ts.Check(ts.Chdir(args[0]))
	ts.Check(ts.Exec("sh", "-c", "git init -qb main && git add -A && git commit -qm base --allow-empty"))
}

// serve FILE [-window N] starts a strict model server that plays the file's
// replies. In the YAML files at the top of $WORK, $MODEL becomes a model on it,
// and $URL its address; a later serve redirects them.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	options := modeltest.Options{Key: modeltest.Key}
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.IntVar(&options.Window, "window", 0, "")
	ts.Check(flags.Parse(args[1:]))
	var err error
	options.Replies, err = modeltest.Parse([]byte(strings.ReplaceAll(ts.ReadFile(args[0]), "$WORK", ts.Getenv("WORK"))))
	ts.Check(err)
	server := modeltest.Start(options)
	servers.Store(ts, server)
	ts.Defer(func() {
		server.Close()
		if err := server.Err(); err != nil {
			ts.Value(testingKey{}).(testing.TB).Error(err)
		}
	})

	pairs := []string{"$MODEL", e2e.Model(server.URL), "$URL", server.URL}
	if earlier := ts.Getenv("URL"); earlier != "" {
		pairs = append(pairs, earlier, server.URL)
	}
	ts.Setenv("URL", server.URL)
	files, _ := filepath.Glob(filepath.Join(ts.Getenv("WORK"), "*.yaml"))
	for _, file := range files {
		ts.Check(os.WriteFile(file, []byte(strings.NewReplacer(pairs...).Replace(ts.ReadFile(file))), 0o644))
	}
}

// servers holds each script's latest server.
var servers sync.Map

func server(ts *testscript.TestScript) *modeltest.Server {
	latest, ok := servers.Load(ts)
	if !ok {
		ts.Fatalf("no server: call serve first")
	}
	return latest.(*modeltest.Server)
}

// requests N: the server has had so many.
func requests(ts *testscript.TestScript, _ bool, args []string) {
	if count := server(ts).Count(); strconv.Itoa(count) != args[0] {
		ts.Fatalf("%d requests, want %s", count, args[0])
	}
}

// [!] sent N|last PART PATTERN matches a part of a request: its system prompt, its
// tools' names, the new messages since the model last spoke, or its whole body.
func sent(ts *testscript.TestScript, neg bool, args []string) {
	all := server(ts).Requests()
	number, err := strconv.Atoi(strings.Replace(args[0], "last", strconv.Itoa(len(all)), 1))
	if err != nil || len(args) != 3 || number < 1 || number > len(all) {
		ts.Fatalf("usage: sent N|last system|tools|new|body PATTERN, with %d requests so far", len(all))
	}
	request, fresh := all[number-1], ""
	for _, message := range request.Messages {
		if fresh += message.Text + "\n"; message.Role == "assistant" {
			fresh = ""
		}
	}
	text, ok := map[string]string{"system": request.System, "tools": strings.Join(request.Tools, " "), "new": fresh, "body": string(request.Body)}[args[1]]
	if !ok {
		ts.Fatalf("a request has no part %q", args[1])
	}
	if regexp.MustCompile("(?m)"+args[2]).MatchString(text) == neg {
		ts.Fatalf("unexpected result for %#q in:\n%s", args[2], text)
	}
}

// prefixes: each request repeated the one before, byte for byte.
func prefixes(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(server(ts).CheckPrefixes()) }

// json FILE PATH=VALUE… compares fields, such as checks.0.passed=true or
// denials.len=2. A string is written without its quotes.
func jsonField(ts *testscript.TestScript, _ bool, args []string) {
	for _, pair := range args[1:] {
		path, want, _ := strings.Cut(pair, "=")
		value := json.RawMessage(ts.ReadFile(args[0]))
		for key := range strings.SplitSeq(path, ".") {
			var object map[string]json.RawMessage
			var list []json.RawMessage
			if json.Unmarshal(value, &list) != nil {
				ts.Check(json.Unmarshal(value, &object))
			}
			if i, err := strconv.Atoi(key); err == nil && i < len(list) {
				value = list[i]
			} else if key == "len" && list != nil {
				value = strconv.AppendInt(nil, int64(len(list)), 10)
			} else if value = object[key]; value == nil {
				ts.Fatalf("no %s in:\n%s", path, ts.ReadFile(args[0]))
			}
		}
		got := string(value)
		_ = json.Unmarshal(value, &got)
		if got != want {
			ts.Fatalf("%s is %s, want %s, in:\n%s", path, got, want, ts.ReadFile(args[0]))
		}
	}
}

// await FILE PATTERN waits until a background command has written a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && pattern.Match(text) {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("no %#q in %s:\n%s", args[1], args[0], text)
		}
	}
}
