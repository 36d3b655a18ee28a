package programs

import (
	"strings"
	"testing"
)

func TestNeeded(t *testing.T) {
	for line, want := range map[string]string{
		"go test ./...":                         "go",
		"cd web && CI=1 npm test | tee log":     "npm tee",
		"set -e\n(lint)\n{ time unit; }":        "lint unit",
		`test -z "$(gofmt -l .)"`:               "gofmt",
		"./build.sh && bin/tool":                "./build.sh bin/tool",
		"! rg TODO":                             "rg",
		"env A=1 timeout 60 /opt/x/tool --flag": "env timeout /opt/x/tool",
		"timeout -k 5 60 tool":                  "timeout",
		"tool || { echo broken; exit 1; }":      "tool",
		"f() { helper; }; f; tool":              "tool",

		// These may do without the program, or find it elsewhere.
		"cd web && bin/tool":                       "",
		`"$TOOL" run; ~/bin/tool; $(which x) y`:    "",
		"tool || true":                             "",
		"tool || exit 0":                           "",
		"python3 -V || python -V":                  "",
		"command -v tool && tool":                  "",
		"command -v tool || get tool; tool":        "",
		"if which tool; then tool; fi":             "",
		"[ -e skip ] && exit 0; tool":              "",
		"echo ${A:-$(tool)}":                       "",
		". .venv/bin/activate && pytest":           "",
		"PATH=$PWD/bin:$PATH tool":                 "",
		"env PATH=bin tool":                        "",
		`make; export PATH="$PWD/bin:$PATH"; tool`: "make",
		"tool (": "",
	} {
		if got := strings.Join(Needed(line), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestALineThatForgivesNeedsNothing(t *testing.T) {
	for line, want := range map[string]int{"a; true": 0, "a\nb\nexit 0": 0, "(a; :)": 0, "a; exit $?": 1, "a && true": 1} {
		if got := Needed(line); len(got) != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
}
