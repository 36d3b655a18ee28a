package script

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"agentrun/agent/model"
)

const (
	maxFileBytes     = 4 << 20
	maxExpandedBytes = 16 << 20 // of text, once aliases are expanded
	maxValues        = 500_000  // likewise
	maxDepth         = 64
)

// Load reads a file of replies. Its error has a line, FILE:LINE: PROBLEM, for each problem.
func Load(path string) (model.Client, error) {
	// Opening a named pipe would hang.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: the script is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the script: %w", err)
	}
	return parse(path, data)
}

func parse(path string, data []byte) (model.Client, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: the script is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	p := &parser{path: path, replies: map[position]reply{}}
	if root := p.document(toUTF8(data)); root != nil && p.withinLimits(root, 0, root.Line) {
		p.script(root)
	}
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	return &player{source: path, replies: p.replies, hint: "add a reply to the script; one with text and no calls ends the work"}, nil
}

// toUTF8 decodes UTF-16, which Windows tools write, and drops a byte order mark.
func toUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func (p *parser) document(data []byte) *yaml.Node {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			p.problem(number, "the text is not UTF-8; save the file as UTF-8 or UTF-16")
			return nil
		}
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		p.problem(1, "the script is empty; start it with replies:")
		return nil
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) || err == nil && second.Content[0].Tag == "!!null" {
			return first.Content[0]
		}
	}
	if err == nil {
		p.problem(second.Line, "a script is one YAML document; remove the ---")
		return nil
	}
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if place, rest, ok := strings.Cut(message, ": "); ok {
		if n, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
			line, message = n, rest
		}
	}
	p.problem(line, "invalid YAML: %s", message)
	return nil
}

// withinLimits walks the document as aliases expand it, and stops at the first
// excess. aliasLine is where the outermost alias stands, if it is inside one.
func (p *parser) withinLimits(n *yaml.Node, depth, aliasLine int) bool {
	p.values++
	p.bytes += len(n.Value)
	line := max(n.Line, aliasLine)
	switch {
	case depth > maxDepth:
		p.problem(line, "values nest more than %d deep, or an alias refers to itself", maxDepth)
		return false
	case p.values > maxValues || p.bytes > maxExpandedBytes:
		p.problem(line, "with its aliases expanded, the script is over the limit of %d values or %d MiB", maxValues, maxExpandedBytes>>20)
		return false
	case n.Alias != nil:
		return p.withinLimits(n.Alias, depth+1, line)
	}
	for _, child := range n.Content {
		if !p.withinLimits(child, depth+1, aliasLine) {
			return false
		}
	}
	return true
}
