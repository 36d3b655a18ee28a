// Package floors holds the test of the import order that docs/architecture.md describes.
package floors

import (
	"os/exec"
	"strings"
	"testing"
)

// floors lists the packages from the ground up. One may import only from lower
// floors, and from its own internal/. A sub-package that isn't listed stands with its parent.
var floors = [][]string{
	{"internal/lazy", "internal/plainjson", "internal/schemaloop", "internal/xslices", "internal/xtime"},
	{"internal/event", "internal/secret", "internal/atomicfile", "internal/textfile", "internal/netguard", "internal/envsubst", "internal/spelling", "internal/fspath", "internal/gitremote"},
	{"internal/diag", "runner/event", "internal/spool", "internal/diskspace", "internal/gitdir", "internal/excerpt", "internal/chars"},
	{"internal/reason", "internal/layer", "internal/patch"},
	{"internal/past"},
	{"policy", "sandbox", "checkpoint"},
	{"tools/workspace"},
	{"tools", "agent/model"},
	{"internal/login"},
	{"tools/mcp", "tools/lsp", "agent/model/script", "agent/model/internal", "internal/catalogue"},
	{"agent/model/provider"},
	{"agent", "runner/internal/builtin"},
	{"runner/internal/statedir"},
	{"runner/internal/flock", "runner/internal/inbox", "runner/internal/logfile"},
	{"runner/task", "runner/runlog"},
	{"runner/internal/score", "runner/internal/diffrow", "runner/internal/rows", "runner/internal/checklist"},
	{"runner/report", "runner/internal/resume", "runner/internal/programs"},
	{"runner/internal/checkout", "runner/internal/publish/forge"},
	{"runner/internal/verify", "runner/internal/publish"},
	{"runner"},
	{"runner/internal/failure"},
	{"runner/batch", "runner/acp"},
	{"runner/internal/eval"},
	{"runner/cli"},
	{""},
}

// strangers are what a package must know nothing of, though they stand below it.
var strangers = map[string][]string{
	"policy":               {"os", "os/exec", "net/http", "agentrun/internal/event"},
	"agent":                {"net/http", "gopkg.in/yaml.v3", "golang.org/x/term", "agentrun/checkpoint", "agentrun/agent/model/provider", "github.com/coder/acp-go-sdk"},
	"tools":                {"agentrun/agent/model", "github.com/rs/zerolog"},
	"agent/model/provider": {"agentrun/tools"},
	"runner":               {"net/http", "github.com/sashabaranov/go-openai", "github.com/coder/acp-go-sdk"},
	"runner/batch":         {"agentrun/tools/workspace", "agentrun/sandbox"},
}

// place returns the listed package that pkg belongs to, and its floor.
func place(pkg string) (owner string, floor int) {
	floor = -1
	for i, names := range floors {
		for _, name := range names {
			if pkg == name || strings.HasPrefix(pkg, name+"/") && len(name) > len(owner) && (strings.Contains(pkg, "/internal/") || pkg == name) {
				owner, floor = name, i
			}
		}
	}
	return owner, floor
}

func TestPackagesImportOnlyFromBelow(t *testing.T) {
	// Only what is linked into the binary counts: test helpers may reach anywhere.
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "agentrun").Output()
	if err != nil {
		t.Fatal(err)
	}
	own := func(path string) (string, bool) {
		rest, ok := strings.CutPrefix(path+"/", "agentrun/")
		return strings.TrimSuffix(rest, "/"), ok
	}
	seen := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, ok := own(fields[0])
		if !ok {
			continue
		}
		seen++
		owner, floor := place(pkg)
		if floor < 0 {
			t.Errorf("%s has no floor", pkg)
			continue
		}
		for _, imported := range fields[1:] {
			for _, stranger := range strangers[pkg] {
				if imported == stranger {
					t.Errorf("%s must know nothing of %s", pkg, imported)
				}
			}
			if other, ok := own(imported); ok {
				if otherOwner, otherFloor := place(other); otherFloor >= floor && (otherOwner != owner || other == owner) {
					t.Errorf("%s imports %s, which is not below it", pkg, other)
				}
			}
		}
	}
	if seen < len(floors) {
		t.Errorf("go list named only %d of our packages", seen)
	}
}
