package textfile

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// isJSON reports whether data is a JSON object or array. Those get a parser of
// their own, as YAML's rejects some of them: "\ud83d\ude00", "\/", a long key.
func isJSON(data []byte) bool {
	text := bytes.TrimLeft(data, " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

type jsonParser struct {
	decoder *json.Decoder
	data    []byte
	offset  int64
	line    int
}

func parseJSON(data []byte) (*yaml.Node, error) {
	p := jsonParser{decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	p.decoder.UseNumber()
	return p.value(1)
}

func (p *jsonParser) token() json.Token {
	token, _ := p.decoder.Token() // isJSON has found the text valid
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end
	return token
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token := p.token()
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null", Line: p.line}
	switch token := token.(type) {
	case string:
		node.Tag, node.Value, node.Style = "!!str", token, yaml.DoubleQuotedStyle
	case bool:
		node.Tag, node.Value = "!!bool", strconv.FormatBool(token)
	case json.Number:
		node.Tag, node.Value = "!!int", token.String()
		if strings.ContainsAny(node.Value, ".eE") {
			node.Tag = "!!float"
		}
	case json.Delim:
		node.Kind, node.Tag, node.Value = yaml.SequenceNode, "!!seq", ""
		if token == '{' {
			node.Kind, node.Tag = yaml.MappingNode, "!!map"
		}
		for p.decoder.More() {
			if depth > maxDepth {
				return nil, tooDeep(p.line)
			}
			inner, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, inner)
		}
		p.token() // the closing bracket
	}
	return node, nil
}
