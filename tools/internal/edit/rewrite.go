package edit

import (
	"fmt"
	"strings"

	"agentrun/internal/chars"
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
	if d.bom == 0 && redeclares(old, text) {
		enc, _ := chars.Declared([]byte(text))
		d = &document{enc: enc, ending: d.ending} // no line can keep its bytes
	}
	oldLines, places := strings.Split(d.text, "\n"), map[string][]int{}
	for i, oldLine := range oldLines {
		places[oldLine] = append(places[oldLine], i)
	}
	var lines []line
	for newLine := range strings.SplitSeq(text, "\n") {
		l := line{text: newLine, old: len(oldLines) - 1} // the last has no ending of its own, so it gives the usual one
		if same := places[newLine]; len(same) > 0 {
			l.old, l.kept, places[newLine] = same[0], true, same[1:]
		}
		lines = append(lines, l)
	}
	return d.replace(span{0, len(d.text)}, lines)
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
