package gocache

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func ask(t *testing.T, shared, private, requests string) (last response) {
	t.Helper()
	var out strings.Builder
	if err := Serve(strings.NewReader(requests), &out, shared, private); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &last); err != nil {
		t.Fatal(err)
	}
	return last
}

func TestReadsThroughAndWritesPrivately(t *testing.T) {
	const (
		put = `{"ID":1,"Command":"put","ActionID":"qrs=","OutputID":"zN0=","BodySize":2}` + "\n\n\"aGk=\"\n"
		get = `{"ID":2,"Command":"get","ActionID":"qrs="}` + "\n"
	)
	shared, private := t.TempDir(), t.TempDir()
	inShared := ask(t, t.TempDir(), shared, put).DiskPath
	if got := ask(t, shared, private, get); got.ID != 2 || got.Size != 2 || got.DiskPath != filepath.Join(shared, "cc", "ccdd-d") {
		t.Errorf("from the shared cache: %+v", got)
	}
	if err := os.Truncate(inShared, 1); err != nil {
		t.Fatal(err)
	}
	if got := ask(t, shared, private, get); !got.Miss {
		t.Errorf("a cut file is a hit: %+v", got)
	}
	got := ask(t, shared, private, put+get)
	mine, _ := os.ReadFile(got.DiskPath)
	theirs, _ := os.ReadFile(inShared)
	if string(mine) != "hi" || string(theirs) != "h" {
		t.Errorf("private %q, shared %q", mine, theirs)
	}
}
