package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"gopkg.in/yaml.v3"
)

// The limits of YAML.
const (
	maxDepth      = 100     // lists and mappings inside one another
	maxAliasNodes = 100_000 // values that aliases add to a document
	maxAliasBytes = 16 << 20
)

// Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
	Hint    string // the likely fix, or ""
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	}
	return fmt.Sprintf("line %d: %s (%s)", e.Line, e.Message, e.Hint)
}

// YAML parses one YAML or JSON document and returns its top value, which is a
// null scalar for an empty file. Aliases are replaced by the nodes that they
// name and merge keys (<<) by the keys that they bring, so the result holds
// only scalars, sequences and mappings. Keys that occur twice are left for the
// caller to report.
//
// It refuses custom tags, nesting of more than 100 levels, and aliases that add
// more than 100,000 values or 16 MiB of text. Every error is an *Error.
func YAML(data []byte) (*yaml.Node, error) {
	if isJSON(data) {
		return parseJSON(data)
	}
	documents, err := parse(data)
	if err != nil {
		return nil, explain(data, err)
	}
	if len(documents) == 0 {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1, Column: 1}, nil
	} else if len(documents) > 1 {
		const hint = "keep one document in a file: remove the --- line"
		return nil, &Error{Line: documents[1].Line, Message: "a second YAML document starts here", Hint: hint}
	}
	top := documents[0].Content[0]
	if err := checkTags(top, data); err != nil {
		return nil, err
	}
	x := expander{anchors: map[*yaml.Node]extent{}}
	if _, err := x.expand(top, 1); err != nil {
		return nil, err
	}
	return top, nil
}

// parse returns the first two documents that aren't empty.
func parse(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for len(documents) < 2 {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if top := document.Content[0]; top.Tag != "!!null" || top.Value != "" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// extent is the size of a node once its aliases are written out.
type extent struct{ nodes, bytes, depth int }

// An expander replaces aliases by what they name, and counts how much that adds.
type expander struct {
	anchors map[*yaml.Node]extent // those whose end has been reached
	added   extent
}

func (x *expander) expand(node *yaml.Node, depth int) (extent, error) {
	size := extent{nodes: 1, bytes: len(node.Value)}
	for i, child := range node.Content {
		var inner extent
		var err error
		switch {
		case depth > maxDepth:
			err = tooDeep(child.Line)
		case child.Kind == yaml.AliasNode:
			inner, err = x.follow(child, depth)
			node.Content[i] = child.Alias
		default:
			inner, err = x.expand(child, depth+1)
		}
		if err != nil {
			return size, err
		}
		size = extent{size.nodes + inner.nodes, size.bytes + inner.bytes, max(size.depth, inner.depth+1)}
	}
	if node.Anchor != "" {
		x.anchors[node] = size
	}
	if node.Kind == yaml.MappingNode {
		return size, merge(node)
	}
	return size, nil
}

func (x *expander) follow(alias *yaml.Node, depth int) (extent, error) {
	size, complete := x.anchors[alias.Alias]
	x.added.nodes += size.nodes
	x.added.bytes += size.bytes
	switch {
	case !complete:
		return size, &Error{Line: alias.Line, Message: "the alias *" + alias.Value + " is inside the value that it names"}
	case depth+size.depth > maxDepth:
		return size, tooDeep(alias.Line)
	case x.added.nodes > maxAliasNodes || x.added.bytes > maxAliasBytes:
		return size, &Error{Line: alias.Line, Message: "aliases add more than the limit of 100,000 values or 16 MiB"}
	}
	return size, nil
}

func tooDeep(line int) *Error {
	return &Error{Line: line, Message: fmt.Sprintf("values are nested deeper than the limit of %d levels", maxDepth)}
}

// merge replaces a mapping's << keys. Its own keys win, then those of earlier sources.
func merge(mapping *yaml.Node) error {
	var sources []*yaml.Node
	own, taken := mapping.Content[:0], map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if key.Tag != "!!merge" {
			own = append(own, key, value)
			taken[key.Value] = true
			continue
		}
		named := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			named = value.Content
		}
		for _, source := range named {
			if source.Kind != yaml.MappingNode {
				return &Error{Line: key.Line, Message: "<< takes a mapping or a list of mappings"}
			}
		}
		sources = append(sources, named...)
	}
	for _, source := range sources {
		for i := 0; i < len(source.Content); i += 2 {
			if key := source.Content[i]; !taken[key.Value] {
				taken[key.Value] = true
				own = append(own, key, source.Content[i+1])
			}
		}
	}
	mapping.Content = own
	return nil
}
