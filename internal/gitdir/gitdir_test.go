package gitdir

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/testenv"
)

func TestIndexAgreesWithGit(t *testing.T) {
	files := map[string]string{}
	for i := range 300 {
		files[fmt.Sprintf("d%d/%s%d", i%7, strings.Repeat("x", i%150), i)] = fmt.Sprint(i % 3)
	}
	dir := testenv.Repo(t, files)
	for _, command := range []string{
		"update-index --index-version 4", "config splitIndex.maxPercentChange 100", "update-index --split-index",
		"rm -rq d1 d2 d3 d4", "add --chmod=+x d5", "mv d0 e",
	} {
		testenv.Git(t, dir, strings.Fields(command)...)
		var got []string
		for _, e := range Find(dir).Index().Entries {
			got = append(got, fmt.Sprintf("%o %x 0\t%s", e.Mode, e.ID, e.Path))
		}
		if want := testenv.Git(t, dir, "ls-files", "--stage"); strings.Join(got, "\n") != want {
			t.Fatalf("after git %s:\n%s\nwant\n%s", command, strings.Join(got, "\n"), want)
		}
	}
}

func TestSizesAgreeWithGit(t *testing.T) {
	files := map[string]string{}
	for i := range 100 {
		files[fmt.Sprint(i)] = strings.Repeat("a line that is much alike\n", i*i) + fmt.Sprint(i)
	}
	dir := testenv.Repo(t, files)
	for _, offsets := range []string{"true", "false"} {
		testenv.Git(t, dir, "-c", "repack.useDeltaBaseOffset="+offsets, "repack", "-adfq")
		repo := Find(dir)
		for _, e := range repo.Index().Entries {
			if got := repo.Size(plumbing.Hash([]byte(e.ID))); got != int64(len(files[e.Path])) {
				t.Fatalf("%s has size %d, want %d", e.Path, got, len(files[e.Path]))
			}
		}
		if got := repo.Size(plumbing.Hash{1}); got != -1 {
			t.Errorf("a missing object has size %d", got)
		}
		repo.Close()
	}
}

func FuzzIndex(f *testing.F) {
	dir := testenv.Repo(f, map[string]string{"a": "", "d/b": "", "d/c": ""})
	for _, flag := range []string{"--index-version=2", "--index-version=4", "--split-index"} {
		testenv.Git(f, dir, "update-index", flag)
		data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, data string) {
		entries, link, err := parseIndex(data, 20)
		if err != nil {
			return
		}
		again, _, err := parseIndex(string(encodeIndex(entries, false)), 20)
		if err != nil || len(again) != len(entries) {
			t.Fatalf("the entries don't survive writing: %v", err)
		}
		if merged, _ := mergeSplit(make([]Entry, 100), entries, link[min(20, len(link)):]); len(merged) > 100+len(entries) {
			t.Fatal("merging made up entries")
		}
	})
}

const sampleConfig = "\ufeff# note\r\n[Core] AutoCRLF\n\teol = \"a ; b\" c  ; note\n[remote \"O\\\"x\"]\n\tfetch = ^refs/a\\\n b\\t\n[old.Style]\nk=\n"

func TestConfigAgreesWithGit(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"config": sampleConfig})
	var got, want []string
	ParseConfig(sampleConfig, func(key, value string) { got = append(got, key+"="+value) })
	for line := range strings.SplitSeq(testenv.Git(t, dir, "config", "-f", "config", "--list"), "\n") {
		if !strings.Contains(line, "=") {
			line += "=true"
		}
		want = append(want, line)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(sampleConfig)
	f.Fuzz(func(t *testing.T, text string) {
		ParseConfig(text, func(string, string) {})
		got := "unset"
		if ParseConfig("[a]b = "+Quote(text), func(_, value string) { got = value }); got != text {
			t.Fatalf("a quoted %q is read as %q", text, got)
		}
	})
}

func FuzzAttributes(f *testing.F) {
	f.Add("[attr]m text eol=crlf\n\"a b\" m\n* -text !filter =x\n")
	f.Fuzz(func(t *testing.T, text string) {
		a := &Attributes{repo: &Repo{Dir: "git"}, macros: map[string][]string{}}
		a.folders.Store("", a.parse("", text+"\n* !crlf -text"))
		if c, _ := a.Conversion("a b"); c.Text {
			t.Fatal("the last line did not win")
		}
	})
}
