package mcp

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

const everything = "mcp-server-everything"

func TestEverythingOverStdio(t *testing.T) {
	t.Setenv("RUNNERS_OWN", "dummy")
	f := connect(t, allowAll, Server{Name: "all", Command: []string{testenv.Program(t, everything), "stdio"}, Env: []string{"GIVEN=to-the-server"}})
	exercise(t, f)
	if env := f.succeeds("all__get-env", `{}`, "to-the-server").Text; strings.Contains(env, "RUNNERS_OWN") {
		t.Error("the server got a variable that the task did not give it")
	}
}

func TestEverythingOverHTTP(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, everything)
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := spare.Addr().(*net.TCPAddr).Port
	_ = spare.Close()

	cmd := exec.CommandContext(t.Context(), program, "streamableHttp")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), fmt.Sprint("PORT=", port), "NODE_OPTIONS=--require ./testdata/loopback.cjs"}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Text() != "bound"; {
		if !lines.Scan() {
			t.Fatalf("%s did not get port %d", everything, port)
		}
	}
	exercise(t, connect(t, allowAll, Server{Name: "all", URL: fmt.Sprintf("http://127.0.0.1:%d/mcp", port)}))
}

func TestFilesystemResultsArriveOnce(t *testing.T) {
	t.Parallel()
	const png = "\x89PNG\r\n\x1a\n"
	dir := testenv.Dir(t, map[string]string{"a.txt": "hello\n", "n.json": "12", "dot.png": png})
	f := connect(t, allowAll, Server{Name: "fs", Command: []string{testenv.Program(t, "mcp-server-filesystem"), dir}})
	for _, c := range []struct{ tool, path, want string }{
		{"read_text_file", "a.txt", "hello\n"},
		{"read_text_file", "n.json", "12"},
		{"read_media_file", "dot.png", "[image (image/png, 8 bytes)]"},
		{"list_directory", ".", "[FILE] a.txt\n[FILE] dot.png\n[FILE] n.json"},
	} {
		if got := f.succeeds("fs__"+c.tool, fmt.Sprintf(`{"path": %q}`, dir+"/"+c.path)).Text; got != c.want {
			t.Errorf("%s of %s gave %q, want %q", c.tool, c.path, got, c.want)
		}
	}
}

func exercise(t *testing.T, f *fixture) {
	t.Helper()
	f.succeeds("all__echo", `{"message": "héllo 🙂"}`, "héllo 🙂")
	f.succeeds("all__get-sum", `{"a": 2, "b": 40}`, "42")
	f.fails("all__get-sum", `{"a": "two"}`, "did not run", `"b" is missing`)
	f.succeeds("all__get-resource-links", `{"count": 1}`, "[link to resource demo://")
	f.succeeds("all__get-resource-reference", `{}`, "[resource demo://", "plaintext resource")
	if text := f.succeeds("all__get-structured-content", `{"location": "Chicago"}`).Text; strings.Count(text, "humidity") != 1 {
		t.Errorf("the structured result should show once:\n%s", text)
	}
	if images := f.succeeds("all__get-tiny-image", `{}`).Images; len(images) != 1 || images[0].MediaType != "image/png" {
		t.Errorf("got %d images, want one PNG", len(images))
	}
	if offered := f.offeredNames(); strings.Contains(offered, "simulate-research-query") {
		t.Errorf("a tool that runs only as a task is among %s", offered)
	}
	if got := f.ServerOf("all__echo"); got != "all" {
		t.Errorf("ServerOf = %q", got)
	}
}
