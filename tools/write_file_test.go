package tools

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestEveryToolKeepsALegacyEncoding(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, nil)
	for label, words := range map[string][2]string{
		"shift_jis":    {"設定ファイルを表示する", "人数"},
		"euc-jp":       {"設定ファイルを読み込む", "人数"},
		"gbk":          {"读取配置文件并初始化系统状态", "人数"},
		"big5":         {"讀取設定檔並初始化系統狀態", "人數"},
		"euc-kr":       {"설정 파일을 읽고 상태를 초기화합니다", "사람"},
		"windows-1251": {"читаем настройки из файла", "число"},
		"koi8-r":       {"читаем настройки из файла", "число"},
		"windows-1253": {"διαβάζει τις ρυθμίσεις από το αρχείο", "πλήθος"},
		"windows-1250": {"wczytaj ustawienia, sprawdź błędy i zakończ działanie usługą", "ilość"},
		"windows-1252": {"lit les réglages, déjà vérifiés", "numéro"},
	} {
		codec, _ := htmlindex.Get(label)
		// The first page and more is ASCII, as in most source files.
		text := func(last string) string { return strings.Repeat("pass\n", 8000) + "# " + words[0] + "\n" + last + "\n" }
		stored := func(last string) string {
			encoded, err := codec.NewEncoder().String(strings.ReplaceAll(text(last), "\n", "\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
		testenv.WriteFiles(t, w.Root(), map[string]string{label: stored("n = 1")})
		wantParts(t, call(t, ReadFile(w), readFileInput{Path: label, StartLine: 8001}), false, words[0])
		wantText(t, call(t, Grep(w), grepInput{Regex: words[0], Include: label}), label+":8001:# "+words[0])

		edit := func(old, text string) Result {
			return call(t, EditFile(w), editFileInput{label, []replacement{{old, text}}})
		}
		wantParts(t, edit(words[0]+"\nn = 1", words[0]+"\nn = 1 # "+words[1]), false, "It stays in", "CRLF")
		wantParts(t, edit("n = 1", "n = 😀"), true, "has no '😀'")
		wantFile(t, w, label, stored("n = 1 # "+words[1]))
		wantParts(t, call(t, WriteFile(w), writeFileInput{label, text(words[1] + " = 2")}), false, "It stays in")
		wantFile(t, w, label, stored(words[1]+" = 2"))
	}
}

func TestWriteFileSaysHowItStoredTheText(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, policy.Config{Default: policy.Allow, Read: policy.Section{Deny: []string{"unreadable"}}},
		map[string]string{"unreadable": "a\r\n"})
	for name, tt := range map[string]struct{ before, content, after, says string }{
		"same":       {"a\n", "a\n", "a\n", "Nothing changed"},
		"same-crlf":  {"a\r\n", "a\n", "a\r\n", "Nothing changed"},
		"mixed":      {"a\r\nb\nc\r\n", "a\nb\nx\n", "a\r\nb\nx\r\n", "stays in UTF-8 with CRLF"},
		"bom":        {"\ufeffa\n", "b\n", "\ufeffb\n", "stays in UTF-8 with a BOM"},
		"to-crlf":    {"a\n", "a\r\n", "a\r\n", "was in UTF-8 with LF line endings, and is now in UTF-8 with CRLF"},
		"redeclared": {"# coding: latin-1\n\xe9\n", "# coding: utf-8\né\n", "# coding: utf-8\né\n", "is now in UTF-8"},
		"unreadable": {"a\r\n", "a\n", "a\n", "Wrote unreadable (2 bytes)."},
	} {
		testenv.WriteFiles(t, w.Root(), map[string]string{name: tt.before})
		wantParts(t, call(t, WriteFile(w), writeFileInput{name, tt.content}), false, tt.says)
		wantFile(t, w, name, tt.after)
	}
}

func TestWriteFileRefusesAPartForTheWhole(t *testing.T) {
	t.Parallel()
	var numbered strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&numbered, "value_%04d = %d\n", i, i)
	}
	files := map[string]string{
		"numbered": numbered.String(), "repetitive": strings.Repeat("the same line\n", 1500),
		"long": "a\n" + strings.Repeat("x", 20_000) + "\n", "unread": numbered.String(), "paged": numbered.String(),
	}
	w := workspacetest.New(t, allowAll, files)
	write := func(name, content string) Result { return call(t, WriteFile(w), writeFileInput{name, content}) }
	for _, name := range []string{"numbered", "repetitive", "long"} {
		page := call(t, ReadFile(w), readFileInput{Path: name}).Text
		bare, _, _ := strings.Cut(page, "[")
		wantParts(t, write(name, page), true, "only a part", "edit_file")
		wantParts(t, write(name, bare), true, "only a part")
		wantFile(t, w, name, files[name])
	}
	wantParts(t, write("unread", "value_0000 = 1\n[Lines 1-1 of 1500.]"), true, "no part of the file")

	// An edit shows no more of the file. A model that has the rest from elsewhere may write it.
	wantParts(t, call(t, EditFile(w), editFileInput{"numbered", []replacement{{"value_0001 = 1", "one"}}}), false, "Edited")
	wantParts(t, write("numbered", "value_0000 = 1\n"), true, "of its 1500 lines")
	wantParts(t, write("numbered", strings.Replace(files["numbered"], "value_1499", "last", 1)), false, "Wrote")

	call(t, ReadFile(w), readFileInput{Path: "paged", StartLine: 801})
	call(t, ReadFile(w), readFileInput{Path: "paged", EndLine: 800})
	wantParts(t, write("paged", "short\n"), false, "Wrote")
}

func TestASubagentsReadIsNotItsParents(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{"a": "old"})
	call(t, ReadFile(w), `{"path": "a"}`)
	testenv.WriteFiles(t, w.Root(), map[string]string{"a": "theirs"})
	if _, err := ReadFile(w).Run(event.WithThread(t.Context(), "helper"), `{"path": "a"}`); err != nil {
		t.Fatal(err)
	}
	wantParts(t, call(t, WriteFile(w), writeFileInput{"a", "mine"}), true, "changed since")
}

func TestAModelsOwnWritesOutsideThePatchAreSeen(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{"a": "a"})
	const scratch = "$TMPDIR/notes"
	wantParts(t, call(t, WriteFile(w), writeFileInput{scratch, "one"}), false, "Wrote")
	wantText(t, call(t, ReadFile(w), readFileInput{Path: scratch}), "one")
	wantParts(t, call(t, WriteFile(w), writeFileInput{scratch, "two"}), false, "Wrote")
	wantParts(t, call(t, WriteFile(w), writeFileInput{scratch, "three"}), false, "Wrote")
}
