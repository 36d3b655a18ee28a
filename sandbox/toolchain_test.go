package sandbox

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/testenv"
)

// project sets a project up outside the sandbox, as a task's setup does, and
// then runs the check on each backend with default settings.
func project(t *testing.T, files map[string]string, setup string, check func(f fixture)) {
	t.Helper()
	original := testenv.Dir(t, files)
	setUp(t, Config{Backend: nameNone, Workspace: original}).passes(Command{Script: setup, Bare: true, HostEnv: true})
	for _, b := range nativeBackends() {
		t.Run(b.name(), func(t *testing.T) {
			t.Parallel()
			workspace := testenv.Dir(t, nil)
			must(t, os.CopyFS(workspace, os.DirFS(original)))
			check(setUp(t, Config{Backend: b.name(), Workspace: workspace}))
		})
	}
}

func (f fixture) prints(script, want string) {
	f.t.Helper()
	if out := f.ok(script); !strings.Contains(out, want) {
		f.t.Errorf("%s does not print %q:\n%s", script, want, out)
	}
}

// goProxy returns a module proxy, in a folder, that has one version of one module.
func goProxy(t *testing.T, version string) string {
	const module = "example.invalid/dep"
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	w, err := z.Create(module + "@" + version + "/dep.go")
	must(t, err)
	_, err = w.Write([]byte("package dep\nconst Answer = 42\n"))
	must(t, err, z.Close())
	at := module + "/@v/" + version
	return testenv.Dir(t, map[string]string{
		at + ".zip": archive.String(), at + ".mod": "module " + module + "\n",
		at + ".info": `{"Version":"` + version + `"}`, module + "/@v/list": version + "\n",
	})
}

func TestToolchainGo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.Program(t, "go")
	added := goProxy(t, "v1.1.0")
	project(t, map[string]string{
		"go.mod":    "module small\ngo 1.24\nrequire example.invalid/dep v1.0.0\n",
		"a_test.go": "package small\nimport (\"testing\"; \"example.invalid/dep\")\nfunc TestA(t *testing.T) { if dep.Answer != 42 { t.Fail() } }\n",
	}, "GOSUMDB=off GOPROXY=file://"+goProxy(t, "v1.0.0")+" go mod tidy && go list -export testing/internal/testdeps", func(f fixture) {
		out := f.ok("go test -x -vet=off .")
		if !strings.Contains(out, "ok  \tsmall") || strings.Contains(out, " -p testing ") {
			f.t.Errorf("want a pass with a warm standard library, got:\n%s", out[max(0, len(out)-2000):])
		}
		f.fails(Command{Argv: []string{"mktemp", filepath.Join(userGoCache(), "XXXXXX")}}, "sandbox.write")

		// With the network a command still finds what setup fetched, and can upgrade it for the next.
		proxy := filepath.Join(f.TempDir(), "proxy")
		must(f.t, os.CopyFS(proxy, os.DirFS(added)))
		f.passes(Command{Network: Network{All: true}, Script: "go list -deps -test ."})
		f.passes(Command{Network: Network{All: true}, Script: "GOSUMDB=off GOPROXY=file://" + proxy + " go get -u example.invalid/dep"})
		f.prints(`go list -f "{{.Dir}}" example.invalid/dep`, "dep@v1.1.0")
	})
}

func TestToolchainNpm(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "npm")
	project(t, map[string]string{
		"package.json":     `{"scripts": {"test": "node test.js"}, "dependencies": {"dep": "file:dep"}}`,
		"dep/package.json": `{"name": "dep", "version": "1.0.0"}`,
		"dep/index.js":     "module.exports = 42",
		"test.js":          `console.log(require("child_process").execSync("echo answer") + "is", require("dep"))`,
	}, "npm install --offline --no-audit --no-fund --install-links", func(f fixture) { f.prints("npm test", "answer\nis 42") })
}

func TestToolchainPytest(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.Program(t, "pytest")
	files := map[string]string{
		"answer.py":      "ANSWER: int = 42\n",
		"test_answer.py": "import pathlib, answer\ndef test_it(tmp_path: pathlib.Path) -> None:\n    (tmp_path / 'f').touch()\n    assert answer.ANSWER == 42\n",
	}
	project(t, files, "true", func(f fixture) {
		f.prints("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q", "1 passed in") // and no warning
		equal(f.t, "the workspace", f.ok("ls -A"), "answer.py\ntest_answer.py\n")
	})
}

func TestToolchainCargo(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "cargo")
	dep := testenv.Repo(t, map[string]string{"Cargo.toml": "[package]\nname = 'dep'\nversion = '1.0.0'\n", "src/lib.rs": "pub const ANSWER: u8 = 42;"})
	project(t, map[string]string{
		"Cargo.toml":  "[package]\nname = 'small'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = {git = 'file://" + dep + "'}\n",
		"src/main.rs": "fn main() {}\n#[test] fn answer() { assert_eq!(dep::ANSWER, 42) }",
	}, "cargo fetch", func(f fixture) { f.prints("cargo test", "1 passed") })
}

func TestToolchainMake(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make")
	testenv.Program(t, "cc")
	project(t, map[string]string{
		"Makefile": "check: answer\n\t./answer\n",
		"answer.c": "int puts(const char *);\nint main(void) { puts(\"it is 42\"); return 0; }\n",
	}, "true", func(f fixture) { f.prints("make -j2", "it is 42") })
}

func TestWritableCachesStayInPlace(t *testing.T) {
	t.Parallel()
	npm := filepath.Join(os.Getenv("HOME"), ".npm")
	f := setUp(t, Config{Write: []string{npm, userGoCache()}})
	equal(t, "caches", f.ok(`echo $npm_config_cache $GOCACHE $GOCACHEPROG`), npm+" "+userGoCache()+"\n")
}

func TestPostgresThroughLocalhost(t *testing.T) {
	testenv.Slow(t)
	if runtime.GOOS != "linux" {
		t.Skip("this uses bubblewrap and Debian's PostgreSQL")
	}
	t.Parallel()
	free := listen(t, "tcp", "127.0.0.1:0")
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	allowed := Network{Hosts: []string{"localhost:" + port}}
	f := setUp(t, Config{Backend: nameBubblewrap, Networks: []Network{allowed}})
	installed, _ := fs.Glob(os.DirFS("/"), "usr/lib/postgresql/*/bin/postgres")
	if len(installed) == 0 {
		testenv.Missing(t, "postgresql is not installed")
	}
	bin, data := "/"+filepath.Dir(slices.Max(installed)), shortDir(t)
	asOwner := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, program), args...)
		cmd.Dir, cmd.Env = data, []string{}
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
		if os.Geteuid() == 0 { // which the server refuses to be
			must(t, os.Chown(data, 65534, 65534))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return cmd
	}
	if out, err := asOwner("initdb", "--no-sync", "--auth=trust", "--username=test", data).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	server := asOwner("postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
	must(t, free.Close(), server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); asOwner("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "test").Run() != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server does not come up")
		}
	}
	query := Command{Argv: []string{bin + "/psql", "-h", "localhost", "-p", port, "-U", "test", "-Atc", "select 6 * 7", "postgres"}}
	f.fails(query, "localhost:PORT")
	query.Network = allowed
	equal(t, "the answer", f.passes(query), "42\n")
}
