package edit

import (
	"bytes"
	"fmt"
	"strings"

	"agentrun/tools/internal/chars"
)

// Text returns a file's content as the model sees it, with "\n" for every line ending.
func Text(content []byte) (text string, ok bool) {
	d, err := parse(content)
	if err != nil {
		return "", false
	}
	return d.text, true
}

// Rewrite returns text as the new content of a file, in the file's encoding and
// with its BOM and line endings. A line that the file has already keeps its bytes.
// Text that brings CRLF to a file without any, or declares another encoding, gets its way.
func Rewrite(old []byte, text string) ([]byte, error) {
	d, err := parse(old)
	if err != nil || text == "" || d.enc == chars.Bytes && d.text == string(old) && !redeclares(old, text) {
		return []byte(text), nil
	}
	text = d.normalise(text)
	out, known := bytes.Clone(old[:d.bom]), map[string][]rawLine{}
	var spelling map[rune][]byte
	if d.bom == 0 && redeclares(old, text) {
		d.enc, _ = chars.Declared([]byte(text))
	} else {
		whole := d.region(span{0, len(d.text)})
		spelling = whole.spelling
		for i, line := range strings.Split(d.text, "\n") {
			known[line] = append(known[line], whole.lines[i])
		}
	}
	usual := d.usualEnding()
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		ending := usual
		if same := known[line]; len(same) > 0 {
			out, ending, known[line] = append(out, same[0].body...), same[0].ending, same[1:]
		} else {
			out, err = d.encode(out, line, spelling)
		}
		if err != nil {
			return nil, err
		}
		if ended {
			out = append(out, ending...)
		}
	}
	return out, nil
}

func redeclares(old []byte, text string) bool {
	before, _ := chars.Declared(old)
	after, declared := chars.Declared([]byte(text))
	return declared && after != before
}

// Form names how a file is stored, such as "Shift JIS with CRLF line endings".
// It is empty for plain UTF-8 with LF, and for what isn't text.
func Form(content []byte) string {
	d, err := parse(content)
	if err != nil {
		return ""
	}
	var with []string
	if d.bom > 0 {
		with = append(with, "a BOM")
	}
	if d.ending != "\n" {
		with = append(with, strings.NewReplacer("\r", "CR", "\n", "LF").Replace(d.ending)+" line endings")
	}
	switch {
	case len(with) > 0:
		return fmt.Sprintf("%s with %s", d.enc.Name, strings.Join(with, " and "))
	case d.enc != chars.Bytes:
		return d.enc.Name
	}
	return ""
}
