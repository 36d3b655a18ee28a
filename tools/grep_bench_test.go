package tools

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/tools/workspace/workspacetest"
)

// BenchmarkGrep searches 50,000 files for what none holds, beside ripgrep.
func BenchmarkGrep(b *testing.B) {
	rg := testenv.Program(b, "rg")
	words := strings.Fields("func return err := nil if { } ( ) ctx string Value request Handler index 0 42 for range the with key queue size // json fmt.Errorf")
	random, files := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for i := range 50_000 {
		var text strings.Builder
		for n := range 500 {
			text.WriteString(words[random.IntN(len(words))] + []string{" ", "\n\t"}[n%8/7])
		}
		files[fmt.Sprintf("d%02d/p%02d/f%d.go", i%50, i/50%50, i)] = text.String()
	}
	w := workspacetest.New(b, allowAll, files)
	for name, in := range map[string]grepInput{
		"literal":     {Regex: "parseRequest", CaseSensitive: true},
		"any case":    {Regex: "parseRequest"},
		"alternation": {Regex: "TODO|FIXME|deprecated"},
		"common word": {Regex: `func \w+\(`},
		"no literal":  {Regex: `\w+\d{5}`},
	} {
		b.Run(name+"/agentrun", func(b *testing.B) {
			for b.Loop() {
				if got := call(b, Grep(w), in); got.Text != "No matches." {
					b.Fatal(got.Text)
				}
			}
		})
		b.Run(name+"/ripgrep", func(b *testing.B) {
			flag := map[bool]string{true: "-s", false: "-i"}[in.CaseSensitive]
			for b.Loop() {
				cmd := exec.Command(rg, "--no-config", "-n", flag, in.Regex, w.Root())
				if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 {
					b.Fatalf("%s", out)
				}
			}
		})
	}
}
