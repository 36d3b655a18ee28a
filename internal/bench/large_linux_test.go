package bench

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

var (
	fileCount = flag.Int("files", 50_000, "the size of BenchmarkLarge's repository")
	keepIn    = flag.String("keep", "", "keep the generated repositories in this folder, and use those that are there")
)

// BenchmarkLarge sets agentrun beside git status and ripgrep, in a large repository with a warm page cache.
func BenchmarkLarge(b *testing.B) {
	large := repository(b, *fileCount)
	b.Run("checkpoints", func(b *testing.B) { benchmarkCheckpoints(b, large, open) })
	b.Run("read rule", func(b *testing.B) { benchmarkCheckpoints(b, large, open+`, read: {deny: ["*.pem"]}`) })
	for _, search := range []struct{ name, regex, caseFlag string }{
		{"literal", "parseRequest", "-s"},
		{"any case", "parseRequest", "-i"},
		{"alternation", "TODO|FIXME|deprecated", "-i"},
		{"common word", `func \w+\(`, "-i"},
		{"no literal", `\w+\d{5}`, "-i"},
	} {
		b.Run("grep/"+search.name, func(b *testing.B) {
			// Nothing matches, so neither side can stop early.
			const rounds = 3
			arguments := fmt.Sprintf(`{"regex":%q,"case_sensitive":%t}`, search.regex, search.caseFlag == "-s")
			var ours, theirs []time.Duration
			for range rounds {
				ours = append(ours, run(b, large, open, []step{{modeltest.Call{Tool: "grep", Arguments: arguments}, "No matches."}}).turns(0, 1)...)
				theirs = append(theirs, timed(b, large, 1, "rg", "--no-config", "-n", search.caseFlag, search.regex, "."))
			}
			figures{"ms": {ms(median(ours))}, "ripgrep-ms": {ms(median(theirs))}}.report(b)
		})
	}
}

// benchmarkCheckpoints runs the same commands in the large repository and in a
// tiny one. The difference is all that the tree's size adds to a step.
func benchmarkCheckpoints(b *testing.B, large *e2e.Site, policy string) {
	const rounds, each = 5, 20
	steps := echoes(each)
	for _, command := range []string{"echo %d >> d0/p0/f0.go", "echo new > d0/p0/new%d.go"} {
		for i := range each {
			steps = append(steps, shell(fmt.Sprintf(command, i), "exit status 0"))
		}
	}
	f := figures{}
	for prefix, site := range map[string]*e2e.Site{"": large, "tiny-": repository(b, 20)} {
		for range rounds {
			f.add(prefix+"git-status-ms", ms(timed(b, site, 0, "git", "status", "--short")))
			t := run(b, site, policy, steps)
			// This includes the sandbox's probe.
			baseline := slices.IndexFunc(t.events, func(e event.Event) bool { return e.Data.Type() == "baseline" })
			f.add(prefix+"baseline-ms", ms(t.events[baseline].Time.Sub(t.events[0].Time)))
			f.add(prefix+"first-ms", ms(t.turns(0, 1)[0]))
			for i, kind := range []string{"echo", "change", "create"} {
				f.add(prefix+kind+"-ms", ms(median(t.turns(i*each, (i+1)*each))))
			}
			f.add(prefix+"finish-ms", ms(t.wall-t.requests[len(steps)].at))
			f.add(prefix+"folder-KiB", folderKiB(b, t.dir))
			f.add(prefix+"MiB", t.peakMiB)
			clean(b, site)
		}
	}
	f.report(b)
}

func timed(b *testing.B, site *e2e.Site, code int, program string, args ...string) time.Duration {
	cmd := exec.Command(testenv.Program(b, program), args...)
	cmd.Dir, cmd.Env = site.Workspace, site.Env
	began := time.Now()
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || len(out) > 0 {
		b.Fatalf("%s: %v\n%s", program, err, out)
	}
	return time.Since(began)
}

// repository returns a site whose repository is packed and clean.
func repository(b *testing.B, count int) *e2e.Site {
	site := newSite(b, map[string]string{".gitignore": "*.log\nbuild/\n"})
	if *keepIn == "" {
		generate(b, site, count)
	} else {
		kept := filepath.Join(*keepIn, fmt.Sprint("agentrun-bench-", count))
		if _, err := os.Stat(kept); err != nil {
			generate(b, site, count)
			check(b, os.Rename(site.Workspace, kept))
		}
		site.Workspace = kept
	}
	return site
}

// clean takes back what a run changed.
func clean(b *testing.B, site *e2e.Site) {
	testenv.Git(b, site.Workspace, "checkout", "d0/p0")
	testenv.Git(b, site.Workspace, "clean", "-fq", "d0/p0")
}

// generate commits files of 2 KB, 20 to a folder. Their content repeats after 5,000, which makes that quick.
func generate(b *testing.B, site *e2e.Site, count int) {
	const distinct = 5000
	importer := exec.Command("git", "fast-import", "--quiet")
	importer.Dir, importer.Env = site.Workspace, site.Env
	pipe, err := importer.StdinPipe()
	check(b, err)
	check(b, importer.Start())

	stream, random := bufio.NewWriter(pipe), rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("func return err := nil if { } ( ) ctx string Value request Handler index 0 42 for range the with key queue size // json fmt.Errorf")
	for i := range min(count, distinct) {
		var text strings.Builder
		for n := range 400 {
			text.WriteString(words[random.IntN(len(words))] + []string{" ", "\n\t"}[n%8/7])
		}
		fmt.Fprintf(stream, "blob\nmark :%d\ndata %d\n%s\n", i+1, text.Len(), &text)
	}
	fmt.Fprint(stream, "commit refs/heads/main\ncommitter test <test@example.com> 0 +0000\ndata 0\nfrom refs/heads/main^0\n")
	for i := range count {
		fmt.Fprintf(stream, "M 644 :%d d%d/p%d/f%d.go\n", i%distinct+1, i/1000, i/20%50, i%20)
	}
	check(b, stream.Flush())
	check(b, pipe.Close())
	check(b, importer.Wait())
	testenv.Git(b, site.Workspace, "reset", "-q", "--hard")

	// Git distrusts files that are as new as its index, and so does agentrun.
	time.Sleep(1100 * time.Millisecond)
	testenv.Git(b, site.Workspace, "status")
	syscall.Sync()
}
