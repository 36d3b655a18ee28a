package e2e_test

import (
	"bufio"
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// smallDisk is a tmpfs in a mount namespace of its own.
type smallDisk struct {
	dir    string // inside the namespace
	holder string // the id of the process that keeps the namespace alive
}

func newSmallDisk(t *testing.T) smallDisk {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("mount namespaces are Linux's")
	}
	testenv.Program(t, "nsenter")
	dir := testenv.Dir(t, nil)
	holder := exec.Command(testenv.Program(t, "unshare"), "-Urm", "sh", "-ec", `mount -t tmpfs -o size=4m tmpfs "$0"; echo; read -r _`, dir)
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = stdin.Close(), holder.Wait() })
	if _, err := bufio.NewReader(stdout).ReadByte(); err != nil {
		testenv.Missing(t, "this user can't mount a tmpfs in a namespace")
	}
	return smallDisk{dir, strconv.Itoa(holder.Process.Pid)}
}

// reach returns a path of the namespace as it is spelled from outside.
func (d smallDisk) reach(path string) string { return filepath.Join("/proc", d.holder, "root", path) }

func (d smallDisk) run(t *testing.T, env []string, code int, argv ...string) string {
	t.Helper()
	cmd := exec.Command("nsenter", append([]string{"-t", d.holder, "-U", "-m", "--preserve-credentials", "--"}, argv...)...)
	cmd.Env = env
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%s: %v, want exit status %d\n%s", argv, err, code, out[max(0, len(out)-800):])
	}
	return string(out)
}

func TestFullDisk(t *testing.T) {
	slow(t)
	t.Parallel()
	source, large := strings.Repeat("a line of source\n", 2000), strings.Repeat("0123456789abcde\n", 6000)
	const fill = "head -c 5000000 /dev/zero"
	for name, c := range map[string]struct {
		onDisk string // which of workspace, run and state
		full   int    // the request before whose reply someone else fills the disk; -1 is before the run
		call   modeltest.Call
		check  string
	}{
		"an edit":                            {onDisk: "workspace", full: 2, call: writeCall("main.txt", large)},
		"a command fills a source file":      {onDisk: "workspace", call: shellCall(fill + " > main.txt")},
		"a command hides its failure":        {onDisk: "workspace run state", call: shellCall(fill + " > main.txt; true")},
		"a command fills an ignored file":    {onDisk: "workspace", call: shellCall(": > main.txt; " + fill + " > cache; echo new > main.txt")},
		"a command cleans up after itself":   {onDisk: "workspace", call: shellCall(": > main.txt; " + fill + " > cache || { rm cache; false; }")},
		"a check":                            {onDisk: "workspace", call: shellCall("true"), check: fill + " > cache"},
		"the log":                            {onDisk: "run", full: 2, call: writeCall("main.txt", large)},
		"the log, by more than is reserved":  {onDisk: "run", full: 2, call: writeCall("main.txt", strings.Repeat(large, 20))},
		"a checkpoint":                       {onDisk: "run", full: 2, call: shellCall("seq 100000 > made.txt")},
		"an output":                          {onDisk: "run", call: shellCall("seq 1000000")},
		"everything, during the run":         {onDisk: "workspace run state", full: 2, call: writeCall("main.txt", large)},
		"everything, with only the end left": {onDisk: "workspace run state", full: 3, call: shellCall("true")},
		"the workspace, from the start":      {onDisk: "workspace", full: -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk, s := newSmallDisk(t), newWatchedSite(t, map[string]string{"main.txt": source, ".gitignore": "cache\n"})
			workspace, env := s.Workspace, s.Env
			if strings.Contains(c.onDisk, "workspace") {
				workspace = disk.dir + "/workspace"
				disk.run(t, env, 0, "cp", "-R", s.Workspace, workspace)
			}
			if strings.Contains(c.onDisk, "run") {
				s.out = disk.dir + "/run"
			}
			if strings.Contains(c.onDisk, "state") {
				env = append(env, "XDG_STATE_HOME="+disk.dir+"/state")
			}
			fillUp := func() { _ = exec.Command("sh", "-c", fill+` > "$0"`, disk.reach(disk.dir+"/filler")).Run() }
			if c.full < 0 {
				fillUp()
			}
			server := modeltest.Serve(t, modeltest.Options{Func: func(request modeltest.Request) modeltest.Reply {
				if request.Number == c.full {
					fillUp()
				}
				switch {
				case request.Number == 1, request.Number == 2 && c.full < 0:
					return replyOf(writeCall("first.txt", "kept\n"))
				case request.Number == 2:
					return replyOf(c.call)
				}
				return modeltest.Reply{Text: "Done."}
			}})
			start := permissiveTask(t, s, server, fmt.Sprintf("verify: workspace\nchecks: [%q]", cmp.Or(c.check, "test -s first.txt")))

			disk.run(t, env, 7, append([]string{e2e.Binary, "-C", workspace}, start...)...)
			if result := auditedResult(t, disk.reach(s.out)); result.ReasonCode != "disk_full" {
				t.Fatalf("%s: %s", result.ReasonCode, result.Reason)
			}
			if got := contentOf(t, disk.reach(workspace), "main.txt"); got != source && got != large {
				t.Fatalf("main.txt has %d bytes", len(got))
			}

			disk.run(t, env, 0, "mount", "-o", "remount,size=64m", "--options-mode=ignore", disk.dir)
			disk.run(t, env, 0, e2e.Binary, "resume", s.out)
			auditedResult(t, disk.reach(s.out))
			fresh := testenv.Dir(t, nil)
			testenv.Git(t, fresh, "clone", "-q", s.Workspace, ".")
			testenv.Git(t, fresh, "apply", disk.reach(s.out+"/"+runlog.PatchFile))
			requireSameTree(t, "between the workspace and the patch", treeOf(t, disk.reach(workspace)).without(".git", "cache"), treeOf(t, fresh).without(".git"))
		})
	}
}

func TestRunFolderOnADiskThatIsAlreadyFull(t *testing.T) {
	t.Parallel()
	disk, s := newSmallDisk(t), newWatchedSite(t, nil)
	s.out = disk.dir + "/run"
	start := append([]string{e2e.Binary, "-C", s.Workspace}, permissiveTask(t, s, modeltest.New(t, modeltest.Reply{Text: "Done."}), "")...)
	disk.run(t, s.Env, 1, "sh", "-c", `cat /dev/zero > "$0"/filler`, disk.dir)
	if said := disk.run(t, s.Env, 7, start...); !strings.Contains(said, "the disk is full") {
		t.Errorf("it said:\n%s", said)
	}
	disk.run(t, s.Env, 0, "rm", disk.dir+"/filler")
	disk.run(t, s.Env, 0, start...)
}
