package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPlain(t *testing.T) {
	for in, want := range map[string]string{
		"f :: Int -> a::b\n\t# [x] #[derive]":  "f :: Int -> a::b\n\t# [x] #[derive]",
		"e\u0301 界 👩\u200d💻":                   "e\u0301 界 👩\u200d💻",
		"\x1b[1;31mred\x1b[0m\r\nnext":         "red\nnext",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\a": "link",
		"\x1b]never ends\nbut this stays":      "]never ends\nbut this stays",
		"a\bb\u202ec\xff":                      "a\uFFFDb\uFFFDc\uFFFD",
		" \t::error::x":                        " \t: :error::x",
		"50%\r::error::x":                      "50%\n: :error::x",
		"\u200b:\u200b:error::x":               "\u200b:\u200b :error::x",
		"see ###[error]x":                      "see ### [error]x",
		"#\x1b[m#[error]x":                     "## [error]x",
	} {
		if got := Plain(in); got != want {
			t.Errorf("Plain(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestPlainIsInertAndStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		once := Plain(trickyText().Draw(t, "text"))
		wantInert(t, once)
		if twice := Plain(once); twice != once {
			t.Fatalf("%q became %q", once, twice)
		}
	})
}

func TestJSONLineKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToValidUTF8(trickyText().Draw(t, "text"), "") + "##["
		line, _ := json.Marshal(map[string][]string{text: {text}})
		safe := JSONLine(line)
		wantInert(t, string(safe))
		var got map[string][]string
		if err := json.Unmarshal(safe, &got); err != nil || len(got[text]) != 1 || got[text][0] != text {
			t.Fatalf("%s became %s: %v", line, safe, err)
		}
	})
}

func TestVerbatim(t *testing.T) {
	printed := func(text string) string {
		var b strings.Builder
		check(t, Verbatim(&b, text))
		return b.String()
	}
	for in, want := range map[string]string{"": "", "a::b \xff": "a::b \xff\n", "done\n": "done\n", `{"a": "##[error]"}`: `{"a": "##\u005berror]"}` + "\n"} {
		if got := printed(in); got != want {
			t.Errorf("a script would capture %q, want %q", got, want)
		}
	}
	for _, text := range []string{hostile, "50%\r::error::x\n", "a ##[error]x\n"} {
		first, rest, _ := strings.Cut(printed(text), "\n")
		token, stopped := strings.CutPrefix(first, "::stop-commands::")
		if !stopped || len(token) < 20 || rest != text+"::"+token+"::\n" || strings.Contains(printed(text), token) {
			t.Errorf("%q is not between fresh tokens: %q, %q", text, first, rest)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "answer"))
	check(t, err)
	defer file.Close()
	check(t, Verbatim(file, hostile))
	if got, _ := os.ReadFile(file.Name()); string(got) != hostile {
		t.Errorf("a file got %q", got)
	}
}
