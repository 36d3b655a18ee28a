package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// runCapped runs agentrun with 512 MiB of data and 10 s of processor time, and requires the exit code.
func runCapped(t *testing.T, s watchedSite, code int, args ...string) string {
	t.Helper()
	caps := "ulimit -t 10; ulimit -d 524288; "
	info, _ := debug.ReadBuildInfo()
	if runtime.GOOS != "linux" || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		caps = "" // the race detector needs many times as much of both
	}
	cmd := exec.Command("sh", append([]string{"-ec", caps + `exec "$0" "$@" < /dev/zero`, e2e.Binary}, args...)...)
	cmd.Dir, cmd.Env = s.Workspace, s.Env
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || strings.Contains(string(out), "goroutine ") {
		t.Fatalf("%v, want exit status %d\n%.1500s", err, code, out)
	}
	t.Logf("%v of processor time", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	if len(out) > 64<<10 {
		t.Errorf("it printed %d bytes", len(out))
	}
	return string(out)
}

func requireMention(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no %q in: %.1500s", pattern, text)
	}
}

// growHuge pads a file to 4 GiB without using the disk.
func growHuge(t *testing.T, dir, name string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(4 << 30); err != nil {
		t.Fatal(err)
	}
}

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for n := 1; n < 12; n++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", n, strings.Repeat(fmt.Sprintf("*a%d, ", n-1), 9))
	}
	return bomb
}

func TestLimitsOfWhatStartsARun(t *testing.T) {
	t.Parallel()
	const scripted, prompted = "model: {provider: script, script: input}\nprompt: Go.\n", "MODEL\nprompt: Go.\n"
	nested := strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000)
	for name, c := range map[string]struct {
		task, input string // an input that is left out has 4 GiB
		args, want  string
	}{
		"a task file":           {args: "input", want: "1 MiB"},
		"an endless task file":  {args: "/dev/zero", want: "not a file"},
		"a prompt file":         {task: "MODEL\nprompt_file: input", want: "1 MiB"},
		"a schema file":         {task: prompted + "output_schema: input", want: "1 MiB"},
		"an organisation":       {task: prompted, args: "task.yaml --policy input", want: "1 MiB"},
		"aliases":               {task: prompted + aliasBomb(), want: "alias"},
		"aliases of long text":  {task: prompted + "name: &a " + strings.Repeat("x", 500_000) + "\nchecks: [" + strings.Repeat("*a, ", 900) + "]", want: "alias"},
		"nesting":               {task: prompted + "output_schema: " + nested, want: "deep|nest"},
		"nesting in a schema":   {task: prompted + "output_schema: input", input: nested, want: "deep|nest"},
		"a long list":           {task: prompted + "checks: [" + strings.Repeat("x,", 400_000) + "]", want: "1,?000"},
		"filled-in variables":   {task: "MODEL\nvars: {a: x}\nprompt: '" + strings.Repeat("{{ vars.a }}", 10_000) + "'", input: strings.Repeat("x", 1<<20), args: "task.yaml --var-file a=input", want: "64 MiB"},
		"a variable's file":     {task: prompted + "vars: {a: x}", args: "task.yaml --var-file a=input", want: "4 MiB"},
		"a variable from stdin": {task: prompted + "vars: {a: x}", args: "task.yaml --var-file a=-", want: "4 MiB"},
		"a script":              {task: scripted, want: "4 MiB"},
		"aliases in a script":   {task: scripted, input: aliasBomb(), want: "alias"},
		"nesting in a script":   {task: scripted, input: nested, want: "deep|nest"},
		"a batch's items":       {task: prompted, args: "batch task.yaml --items input.jsonl --out ../batch", want: "MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := testenv.Dir(t, nil)
			task := strings.Replace(c.task, "MODEL", "model: "+e2e.Model(modeltest.New(t).URL), 1)
			s := watchedSite{Site: &e2e.Site{Workspace: testenv.Dir(t, map[string]string{"task.yaml": task, "input": c.input}), Env: e2e.Env(home)}}
			if growHuge(t, s.Workspace, "input.jsonl"); c.input == "" {
				growHuge(t, s.Workspace, "input")
			}
			if c.args == "" {
				c.args = "task.yaml"
			}
			requireMention(t, runCapped(t, s, 2, strings.Fields(c.args)...), c.want)
		})
	}
}

func TestLimitsOfARunFolder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, command string
		code          int
		want          string
	}{
		{"diff.patch", "apply", 3, "256 MiB"},
		{"result.json", "apply", 3, "64 MiB"},
		{"events.jsonl", "show", 2, `events.jsonl:\d+: .*128 MiB`},
		{"events.jsonl", "resume", 2, `events.jsonl:\d+: .*128 MiB`},
	} {
		t.Run(c.command+" "+c.file, func(t *testing.T) {
			t.Parallel()
			s := newWatchedSite(t, nil)
			start := permissiveTask(t, s, modeltest.New(t, replyOf(writeCall("a.txt", "a\n")), modeltest.Reply{Text: "Done."}), "")
			s.Run(t, 0, start...)
			growHuge(t, s.out, c.file)
			args := []string{c.command, s.out}
			if c.command == "apply" {
				args = append(args, "--task", start[0])
			}
			requireMention(t, runCapped(t, s, c.code, args...), c.want)
		})
	}
}

func TestLimitsOfACall(t *testing.T) {
	t.Parallel()
	read := func(path string) modeltest.Call {
		return modeltest.Call{Tool: "read_file", Input: toolInput{"path": path}}
	}
	for name, c := range map[string]struct {
		call modeltest.Call
		want string
	}{
		"a long command line":   {shellCall("echo " + strings.Repeat("x ", 1<<20)), "denied.*128 KiB"},
		"a nested command line": {shellCall(strings.Repeat("echo $(", 10_000) + strings.Repeat(")", 10_000)), "denied.*(nest|brackets)"},
		"reading a long line":   {read("line.txt"), "line 1 .*(long|GiB|MiB)"},
		"reading an image":      {read("image.png"), "3.5 MiB|too large"},
		"reading a binary file": {read("zeros"), "binary"},
		"editing":               {editCall("line.txt", "x", "y"), "64 MiB"},
		"overwriting":           {writeCall("line.txt", "y"), "64 MiB"},
		"searching":             {modeltest.Call{Tool: "grep", Input: toolInput{"regex": "x{9}"}}, "(?i)no match"},
		"a flood of output":     {shellCall("head -c 600000000 /dev/zero"), "bytes left out; the first 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWatchedSite(t, nil)
			for name, start := range map[string]string{"line.txt": strings.Repeat("x", 9000), "image.png": "\x89PNG\r\n\x1a\n", "zeros": ""} {
				testenv.WriteFiles(t, s.Workspace, map[string]string{name: start})
				growHuge(t, s.Workspace, name)
			}
			server := modeltest.New(t, replyOf(c.call), modeltest.Reply{Text: "Done."})
			runCapped(t, s, 0, permissiveTask(t, s, server, "")...)
			requireMention(t, server.Requests()[1].Last().Text, c.want)
		})
	}
}

func TestLimitsOfAReply(t *testing.T) {
	t.Parallel()
	stream := func(first, each string, n int) func() modeltest.Reply {
		return func() modeltest.Reply {
			return modeltest.Reply{Headers: map[string]string{"Content-Type": "text/event-stream"}, Body: first + strings.Repeat(each, n)}
		}
	}
	kilobytes := strings.Repeat("x", 64<<10)
	for name, c := range map[string]struct {
		reply func() modeltest.Reply
		want  string
	}{
		"one event":     {stream("data: ", kilobytes, 400), "16 MiB"},
		"many events":   {stream("", `data: {"choices":[{"delta":{"content":"`+kilobytes+"\"}}]}\n\n", 400), "16 MiB"},
		"nested JSON":   {stream(`data: {"choices":`, "[", 1<<20), "broken_stream"},
		"an error page": {func() modeltest.Reply { return modeltest.Reply{Status: 400, Body: strings.Repeat(kilobytes, 400)} }, "400"},
		"many calls":    {func() modeltest.Reply { return replyOf(slices.Repeat([]modeltest.Call{{Tool: "grep"}}, 1001)...) }, "1,?000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWatchedSite(t, nil)
			model := strings.Replace(e2e.Model(modeltest.New(t, c.reply()).URL), "{", "{max_retries: 0, ", 1)
			runCapped(t, s, 5, s.Task(t, "prompt: Go.\nmodel: "+model), "--out", s.out)
			result := auditedResult(t, s.out)
			requireMention(t, result.ReasonCode+": "+result.Reason, c.want)
		})
	}
}
