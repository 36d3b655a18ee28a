package lsp

import (
	"fmt"
	"path/filepath"
	"testing"

	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestGopls(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"go.mod":     "module example.test/m\n\ngo 1.22\n",
		"lib/lib.go": "package lib\n\nfunc Greet() string { return \"hi\" }\n\nfunc Fixed() {}\n",
		"main.go": "package main\n\nimport \"example.test/m/lib\"\n\nfunc main() {\n" +
			"\tprintln(\"🙂é\", lib.Greet(), lib.Greet()) // Greet twice\n" +
			"\tn := 1\n" +
			"\t{\n\t\tn := n + 1\n\t\tprintln(n)\n\t}\n}\n",
		"win dows.go":  bom + "package main; import \"example.test/m/lib\"; var _ = lib.Greet\r\n\r\nvar _, _ = \"🙂\", lib.Greet\r\n",
		"other.go":     "package main\n\nimport \"example.test/m/lib\"\n\nvar _ = lib.Greet\n",
		"lib/fixed.go": "package lib\n\nvar _ = Fixed\n",
	}
	root := filepath.Join(testenv.Dir(t, nil), "my café")
	testenv.WriteFiles(t, root, files)
	rules := policy.Config{Default: policy.Allow, Write: policy.Section{Deny: []string{"fixed.go"}}}
	f := startIn(t, workspacetest.At(t, rules, root), Server{Name: "go", Command: []string{testenv.Program(t, "gopls")}, Files: []string{"*.go"}})

	f.succeeds("diagnostics", file("main.go"), "No errors or warnings in main.go.")
	f.succeeds("go_to_definition", at("main.go", 6, "Greet"), "lib/lib.go:3: func Greet() string")
	f.succeeds("go_to_definition", at("win dows.go", 1, "lib.Greet"), "lib/lib.go:3:")
	f.succeeds("go_to_definition", at("main.go", 10, "println"), "1 result outside the workspace")
	f.succeeds("find_references", at("lib/lib.go", 3, "Greet"), "lib/lib.go:3:", "main.go:6:", "win dows.go:1: package", "win dows.go:3:")

	f.fails("go_to_definition", at("main.go", 9, "n"), "2 times", "occurrence")
	f.succeeds("go_to_definition", at("main.go", 9, "n").nth(2), "main.go:7: n := 1")

	f.fails("rename_symbol", at("lib/lib.go", 5, "Fixed").to("Moved"), "nothing was renamed", "write.deny")
	f.fails("rename_symbol", at("lib/lib.go", 3, "Greet").to("Fixed"), "nothing was renamed", "conflicts")
	f.holds(files)

	// Someone else moves the lines of a file, and the server is not told.
	files["other.go"] = "// Moved.\n" + files["other.go"]
	testenv.WriteFiles(t, root, map[string]string{"other.go": files["other.go"]})
	f.succeeds("rename_symbol", at("lib/lib.go", 3, "Greet").to("Héllo"), "modified lib/lib.go", "modified main.go", "modified win dows.go",
		"The word Greet remains, as something else or as a use that the server missed, in: main.go")
	files = replaced(files, "Greet(", "Héllo(")
	files = replaced(files, ".Greet", ".Héllo")
	f.holds(files)
	if f.w.Revision() != 1 {
		t.Errorf("the rename made %d checkpoints", f.w.Revision())
	}

	// The file asked about stays as it is, while what it depends on changes.
	f.write("lib/lib.go", "package lib\n\nfunc Fixed() {}\n")
	f.succeeds("diagnostics", file("main.go"), "main.go:6:20: error: undefined: lib.Héllo")
	f.shell(`printf 'package lib\nfunc Héllo() int { return 1 }\n' > lib/new.go`)
	f.succeeds("diagnostics", file("main.go"), "No errors")
	f.shell("rm lib/new.go")
	f.succeeds("diagnostics", file("main.go"), "undefined: lib.Héllo")
}

func TestGoplsMovesAPackage(t *testing.T) {
	t.Parallel()
	f := start(t, allowAll, map[string]string{
		"go.mod":        "module example.test/m\n\ngo 1.22\n",
		"old/a.go":      "package old\n\nconst A = 1\n",
		"old/notes.txt": "keep\n",
		"main.go":       "package main\n\nimport \"example.test/m/old\"\n\nfunc main() { println(old.A) }\n",
	}, Server{Name: "go", Command: []string{testenv.Program(t, "gopls")}, Files: []string{"*.go"}})
	f.succeeds("rename_symbol", at("old/a.go", 1, "old").to("fresh"), "old/notes.txt to fresh/notes.txt")
	f.holds(map[string]string{
		"old/a.go":   missing,
		"fresh/a.go": "package fresh\n\nconst A = 1\n",
		"main.go":    "package main\n\nimport \"example.test/m/fresh\"\n\nfunc main() { println(fresh.A) }\n",
	})
	f.succeeds("diagnostics", file("main.go"), "No errors")
}

func TestPyright(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	files := map[string]string{
		"lib.py":  "def greet() -> str:\n    return 'hi'\n",
		"main.py": "import lib\n\nprint('🙂', lib.greet())\n",
		"win.py":  bom + "from lib import greet\r\nx = ('🙂', greet())\r\n",
	}
	for i := range 70 {
		files[fmt.Sprintf("pkg%d/use.py", i)] = "from lib import greet\n"
	}
	f := start(t, allowAll, files, Server{Name: "py", Command: []string{testenv.Program(t, "pyright-langserver"), "--stdio"}, Files: []string{"*.py"}})

	// First of all, while the server has had no time to look around.
	f.lacks(f.succeeds("rename_symbol", at("lib.py", 1, "greet").to("hello")), "remains")
	f.holds(replaced(files, "greet", "hello"))
	f.succeeds("go_to_definition", at("main.py", 3, "hello"), "lib.py:1: def hello()")
	f.succeeds("diagnostics", file("main.py"), "No errors")

	f.shell(`printf 'from lib import hello\n' > new.py`)
	f.succeeds("find_references", at("lib.py", 1, "hello"), "new.py:1:", "main.py:3:", "win.py:2:", "pkg69/use.py:1:")
	f.write("lib.py", "def other() -> None: ...\n")
	f.succeeds("diagnostics", file("main.py"), "main.py:3:16: error:", "reportAttributeAccessIssue")
	f.shell("rm lib.py")
	f.succeeds("diagnostics", file("main.py"), `Import "lib" could not be resolved`)
}
