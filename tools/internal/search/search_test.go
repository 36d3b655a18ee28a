package search

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"agentrun/internal/chars"
)

func source(files ...string) (Source, *atomic.Int64) {
	reads, content := new(atomic.Int64), map[string]string{}
	src := Source{
		Read: func(path string, buf []byte) ([]byte, error) {
			reads.Add(1)
			return append(buf, content[path]...), nil
		},
	}
	for i, file := range files {
		src.Paths = append(src.Paths, fmt.Sprint(i))
		content[fmt.Sprint(i)] = file
	}
	return src, reads
}

// oracle is package regexp, line by line.
func oracle(re *regexp.Regexp, files ...string) []Match {
	var matches []Match
	for i, file := range files {
		number := 0
		enc, _ := chars.Detect([]byte(file))
		for line := range strings.Lines(chars.String(enc.Decode([]byte(file)))) {
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			if number++; re.MatchString(line) {
				matches = append(matches, Match{Path: fmt.Sprint(i), Line: number, Text: line})
			}
		}
	}
	return matches
}

func expression(t *rapid.T, depth int) string {
	atoms := []string{"a", "b", "ab", "K", "k", "sk", "Sab", "é", "É", "ſ", "\u212a", "σ", " ", "_", ".", "^", "$", `\b`, `\B`, `\w`, `\s`, `\n`,
		"[ab]", "[^a]", "[Kk]", "[é\u212a]", `\pL`, `\z`, "(?m:^)", "(?s:.)", `\x{fffd}`, ""}
	if depth == 0 {
		return rapid.SampledFrom(atoms).Draw(t, "atom")
	}
	form := rapid.SampledFrom([]string{"A", "AB", "AB", "AB", "(A|B)", "(A)*B", "(A)+B", "A(B)?", "(A){2}", "(?i:A)B", "(?-i:A)B"}).Draw(t, "form")
	return strings.NewReplacer("A", expression(t, depth-1), "B", expression(t, depth-1)).Replace(form)
}

func TestFindAgreesWithRegexp(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "A", "ab", "AB", "k", "K", "s", "S", "é", "É", "\xe9", "\x81", "ſ", "\u212a", "ς", "Σ", " ", "_", "@[`{", "\n", "\n", "\r\n"})
	file := rapid.Map(rapid.SliceOfN(pieces, 0, 60), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.SliceOfN(file, 5, 40).Draw(t, "files")
		src, _ := source(files...)
		for range 10 {
			expr, sensitive := expression(t, rapid.IntRange(0, 3).Draw(t, "depth")), rapid.Bool().Draw(t, "sensitive")
			pattern, err := Compile(expr, sensitive)
			if err != nil {
				t.Fatal(err)
			}
			if !sensitive {
				expr = "(?i)" + expr
			}
			limit := rapid.SampledFrom([]int{1, 7, 10_000}).Draw(t, "limit")
			want := oracle(regexp.MustCompile(expr), files...)
			want = want[:min(len(want), limit)]
			if got, _ := pattern.Find(t.Context(), src, limit); !slices.EqualFunc(got.Matches, want, same) {
				t.Fatalf("%q\n got %v\nwant %v", expr, got, want)
			}
		}
	})
}

func TestAPatternWithTooManyStatesStaysRight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 40_000)
	for i := range text {
		if text[i] = "ab"[random.IntN(2)]; i%100 == 99 {
			text[i] = '\n'
		}
	}
	const expr = `a[ab]{14}$`
	pattern, _ := Compile(expr, true)
	src, _ := source(string(text))
	if got, _ := pattern.Find(t.Context(), src, 1000); !slices.EqualFunc(got.Matches, oracle(regexp.MustCompile(expr), string(text)), same) {
		t.Error("the matches differ from package regexp's")
	}
}

func TestFindStopsOnceItHasEnough(t *testing.T) {
	pattern, _ := Compile("x", true)
	src, reads := source(slices.Repeat([]string{"x\n"}, 5000)...)
	if got, _ := pattern.Find(t.Context(), src, 10); len(got.Matches) != 10 || reads.Load() > maxWorkers*batchSize {
		t.Errorf("%d matches after %d reads", len(got.Matches), reads.Load())
	}
}

func TestFindKnowsEncodings(t *testing.T) {
	pattern, _ := Compile("^hi$", true)
	src, _ := source("hi\n\x00", "\xef\xbb\xbfhi\r\n", "\xff\xfe\n\x00h\x00i\x00", "\xfe\xff\x00h\x00i")
	got, _ := pattern.Find(t.Context(), src, 10)
	want := []Match{{Path: "1", Line: 1, Text: "hi"}, {Path: "2", Line: 2, Text: "hi"}, {Path: "3", Line: 1, Text: "hi"}}
	if !slices.EqualFunc(got.Matches, want, same) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func same(a, b Match) bool { return a.Path == b.Path && a.Line == b.Line && a.Text == b.Text }

// BenchmarkMatch searches this module's own source, in any case, with the DFA and with package regexp.
func BenchmarkMatch(b *testing.B) {
	var text []byte
	paths, _ := filepath.Glob("../../../*/*.go")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text = append(text, content...)
	}
	for name, expr := range map[string]string{
		"literal": "parseRequest", "no literal": `\w+\d{5}`, "keywords": "class|def|func|type|struct|interface|enum|trait|impl",
	} {
		pattern, _ := Compile(expr, false)
		matcher, re := newDFA(pattern.prog), regexp.MustCompile("(?i)"+expr)
		b.Run(name+"/dfa", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				matcher.scan(text, len(text))
			}
		})
		b.Run(name+"/regexp", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for line := range bytes.Lines(text) {
					re.Match(line)
				}
			}
		})
	}
}
