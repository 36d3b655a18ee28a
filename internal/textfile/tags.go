package textfile

import (
	"bytes"
	"strings"

	"gopkg.in/yaml.v3"
)

// checkTags finds values whose leading ! YAML has taken for a tag. Unnoticed,
// `! grep TODO` would lose its negation and `!vendor/` would become empty.
func checkTags(top *yaml.Node, data []byte) error {
	if !bytes.ContainsRune(data, '!') {
		return nil
	}
	var lines source
	for line := range bytes.Lines(data) {
		lines = append(lines, bytes.Runes(line))
	}
	return lines.checkTags(top)
}

// source is a file's lines as runes, which is what columns count.
type source [][]rune

func (s source) checkTags(node *yaml.Node) error {
	tagged := node.Style&yaml.TaggedStyle != 0
	if tagged && !strings.HasPrefix(node.Tag, "!!") || !tagged && node.Kind == yaml.ScalarNode && s.startsWithBang(node) {
		const message = "YAML reads the ! that starts this value as a tag, and drops it"
		return &Error{Line: node.Line, Message: message, Hint: "put the value in quotes"}
	}
	for _, inner := range node.Content {
		if err := s.checkTags(inner); err != nil {
			return err
		}
	}
	return nil
}

// startsWithBang looks at the source, since the parser keeps no trace of a lone !.
func (s source) startsWithBang(node *yaml.Node) bool {
	line, column := node.Line-1, node.Column-1
	return 0 <= line && line < len(s) && 0 <= column && column < len(s[line]) && s[line][column] == '!'
}
