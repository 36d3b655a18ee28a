package textfile

import (
	"bytes"
	"strings"

	"gopkg.in/yaml.v3"
)

// tagFinder finds values whose leading ! YAML has taken for a tag. Unnoticed,
// `! grep TODO` would lose its negation and `!vendor/` would become empty.
type tagFinder struct {
	lines [][]byte

	// The line looked at last, as runes, which is what columns count.
	number int
	runes  []rune
}

func checkTags(top *yaml.Node, data []byte) error {
	if !bytes.ContainsRune(data, '!') {
		return nil
	}
	finder := tagFinder{lines: bytes.Split(data, []byte("\n"))}
	return finder.check(top)
}

func (f *tagFinder) check(node *yaml.Node) error {
	custom := node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!")
	if custom || node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 && f.startsWithBang(node) {
		const message = "YAML reads the ! that starts this value as a tag, and drops it"
		return &Error{Line: node.Line, Message: message, Hint: "put the value in quotes"}
	}
	for _, inner := range node.Content {
		if err := f.check(inner); err != nil {
			return err
		}
	}
	return nil
}

// startsWithBang looks at the source, since the parser keeps no trace of a lone !.
func (f *tagFinder) startsWithBang(node *yaml.Node) bool {
	if node.Line < 1 || node.Line > len(f.lines) {
		return false
	}
	if f.number != node.Line {
		f.number, f.runes = node.Line, bytes.Runes(f.lines[node.Line-1])
	}
	return node.Column >= 1 && node.Column <= len(f.runes) && f.runes[node.Column-1] == '!'
}
