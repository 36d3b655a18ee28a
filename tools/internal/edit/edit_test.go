package edit

import (
	"strings"
	"testing"
)

func utf16le(s string) string {
	var b strings.Builder
	for _, r := range "\ufeff" + s {
		b.Write([]byte{byte(r), byte(r >> 8)})
	}
	return b.String()
}

const python = "class A:\n    def f(self):\n        if x:\n            g()\n        return 1\n"

func TestApply(t *testing.T) {
	const goFunc = "func f() {\n\tif x {\n\t\tg()\n\t}\n}\n"
	tests := []struct{ name, file, old, new, want string }{
		{"within a line", "a := 1 // one\n", "1", "2", "a := 2 // one\n"},
		{"deleting a line", "a\nb\nc\n", "b\n", "", "a\nc\n"},
		{"an empty file", "", "", "a\n", "a\n"},
		{"LF for CRLF", "a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"},
		{"a line added to CRLF", "a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"},
		{"CRLF with no last ending", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"CRLF for LF", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"mixed endings", "a\r\nb\nc\r\nd\ne\n", "a\nb\nc\nd\n", "A\nb\nc\nx\nD\n", "A\r\nb\nc\r\nx\nD\ne\n"},
		{"CR alone", "a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"},
		{"ASCII that declares an encoding", "# coding: cp932\nn = 1\n", "1", "人", "# coding: cp932\nn = \x90l\n"},
		{"a second byte that looks like a backslash", "# coding: sjis\n\x95\\ \\\n", `\`, "/", "# coding: sjis\n\x95\\ /\n"},
		{"BOM", "\ufeffa\nb\n", "a", "x", "\ufeffx\nb\n"},
		{"BOM quoted", "\ufeffa\n", "\ufeffa", "\ufeffx", "\ufeffx\n"},
		{"Latin-1", "caf\xe9\nth\xe9\n", "café", "crème", "cr\xe8me\nth\xe9\n"},
		{"a stray byte in UTF-8", "é\nna\xefve = 1\n", "naïve = 1", "naïve = →", "é\nna\xefve = →\n"},
		{"UTF-16", utf16le("a\r\nb\r\n"), "a\nb", "é\nx\nb", utf16le("é\r\nx\r\nb\r\n")},
		{"no newline at the end", "a\nb", "a\nb\n", "a\nc\n", "a\nc"},
		{"trailing blanks stay in context", "a  \nb\t\nc\n", "a\nb\nc", "a\nb\nx", "a  \nb\t\nx\n"},
		{"an exact match beats loose ones", "\tx\n    x\n", "    x", "    y", "\tx\n    y\n"},
		{"spaces for tabs", goFunc, "    if x {\n        g()\n    }", "    if x {\n        for {\n            g()\n        }\n    }",
			"func f() {\n\tif x {\n\t\tfor {\n\t\t\tg()\n\t\t}\n\t}\n}\n"},
		{"two spaces for tabs, one line", goFunc, "    g()\n", "    if y {\n      g()\n    }\n",
			"func f() {\n\tif x {\n\t\tif y {\n\t\t\tg()\n\t\t}\n\t}\n}\n"},
		{"the first line's indentation left out", goFunc, "if x {\n        g()\n    }", "if y {\n        h()\n    }\n}\n\nfunc k() {\n    k()",
			"func f() {\n\tif y {\n\t\th()\n\t}\n}\n\nfunc k() {\n\tk()\n}\n"},
		{"alignment after tabs", goFunc, "        g()", "        /*\n         * g\n         */", "func f() {\n\tif x {\n\t\t/*\n\t\t * g\n\t\t */\n\t}\n}\n"},
		{"part of a line", "\treturn a + b\n", "    return a", "    return c", "\treturn c + b\n"},
		{"from the middle of a line", goFunc, "x {\n        g(", "y {\n        h(1", "func f() {\n\tif y {\n\t\th(1)\n\t}\n}\n"},
		{"a shifted block", python, "if x:\n    g()", "if x:\n    if y:\n        g()\nh()",
			"class A:\n    def f(self):\n        if x:\n            if y:\n                g()\n        h()\n        return 1\n"},
		{"tabs for spaces", python, "\t\treturn 1\n", "\t\tif y:\n\t\t\treturn 2\n\n\tz = 1\n",
			"class A:\n    def f(self):\n        if x:\n            g()\n        if y:\n            return 2\n\n    z = 1\n"},
		{"only indentation changes", "if x {\n\ta()\n\tb()\n}\n", "    a()\n    b()", "    a()\n        b()", "if x {\n\ta()\n\t\tb()\n}\n"},
		{"a flattened quote, changed in place", python, "if x:\ng()\nreturn 1", "if x:\nh()\nreturn 2",
			"class A:\n    def f(self):\n        if x:\n            h()\n        return 2\n"},
		{"a bare line, then the true depth", python, "g()", "if y:\n                g()\n        h()",
			"class A:\n    def f(self):\n        if x:\n            if y:\n                g()\n        h()\n        return 1\n"},
		{"a Makefile", "all:\n\tcc a.c\n", "all:\n    cc a.c", "all:\n    cc a.c\n    strip a", "all:\n\tcc a.c\n\tstrip a\n"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, _, err := Apply([]byte(tt.file), tt.old, tt.new)
			if err != nil || string(got) != tt.want {
				t.Errorf("got %q, %v\nwant %q", got, err, tt.want)
			}
		})
	}
}

func TestApplyRefuses(t *testing.T) {
	tests := []struct{ name, file, old, new, want string }{
		{"several", "x = 1\ny\nx = 12\n", "x = 1", "z", "2 places. Add neighbouring lines to old_text and new_text until it matches only one:\nline 1: x = 1\nline 3: x = 12"},
		{"overlapping", "aaa", "aa", "b", "2 places"},
		{"several but for indentation", "\treturn\n\t\treturn\n", "    return", "z", "line 2: \t\treturn"},
		{"several but for endings", "a\r\nb\r\na\nb\n", "a\nb", "z", "line 3: a"},
		{"none", "package a\n\nfunc add(a, b int) int {\n\treturn a - b\n}\n", "func add(x, y int) int {\n\treturn x - y", "z",
			"starts at line 3:\nfunc add(a, b int) int {\n\treturn a - b"},
		{"nothing like it", "alpha\n", "1234567", "z", "Nothing in it is similar"},
		{"a guess at a short file", "best = 0\nreturn best\n", "return max(all)", "z", "whole file is:\nbest = 0\nreturn best"},
		{"made already", "return a + b\n", "return a - b", "return a + b", "made already"},
		{"empty", "a\n", "", "z", "old_text is empty"},
		{"only blanks", "a\n\nb\n", "  \n", "z", "not in the file"},
		{"a flattened quote", python, "g()\nreturn 1", "g()\nh()\nreturn 1", "a guess"},
		{"a quote that nests wrongly", python, "    g()\n    return 1", "    g()\n    h()\n    return 1", "a guess"},
		{"too little indentation", python, "        g()", "        g()\n        h()", "That line is:\n            g()"},
		{"a block under a bare line", python, "g()", "if y:\n    g()", "a guess"},
		{"from the line or from the margin", python, "return 1 ", "h()\n        return 1", "a guess"},
		{"left of the margin", "a()\n", "    a()", "    a()\nb()", "a guess"},
		{"a no-break space", "x\ntotal =\u00a0a + b\n", "total = a + b", "z", `line 2 has "al =\u00a0a +" where old_text has "al = a +"`},
		{"a zero-width space, in part of a line", "\tif user\u200bname == x {\n", "username == x", "z", `has "user\u200bnam"`},
		{"a curly quote", "say(\u201chello there\u201d)\n", `say("hello there")`, "z", `has "say(\u201chel"`},
		{"a combining accent", "the cafe\u0301 is open\n", "the café is open", "z", `has " cafe\u0301 i" where old_text has " caf\u00e9 is"`},
		{"Hangul in parts", "\u1112\u1161\u11ab\n", "한", "z", "separate accents or letter parts"},
		{"a tab within a line", "name:\tvalue\n", "name: value", "z", `has "ame:\tval"`},
		{"too little to tell the encoding", "# \xc8\xd5\xd6\xbe\nn = 1\n", "n = 1", "n = 人", "only a guess"},
		{"ISO-2022-JP", "\x1b$B@_Dj\x1b(B\nn = 1\n", "n = 1", "n = 人", "ISO-2022-JP"},
		{"binary", "a\x00b", "a", "z", "binary"},
		{"beyond Latin-1", "caf\xe9\n", "caf", "→", "Latin-1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, _, err := Apply([]byte(tt.file), tt.old, tt.new)
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q in it", err, tt.want)
			}
		})
	}
}
