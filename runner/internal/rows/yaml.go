package rows

import (
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"

	"agentrun/internal/textfile"
)

const listHint = `start each item with a dash, as in "- id: a"`

func parseYAML(text []byte, sink Sink) {
	if len(text) > maxYAMLBytes {
		sink.Fault(0, fmt.Sprintf("it is larger than the limit of %d MiB for YAML", maxYAMLBytes>>20), "use JSON Lines")
		return
	}
	top, err := textfile.YAML(text)
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		sink.Fault(fault.Line, fault.Message, fault.Hint)
		return
	}
	if top.Kind != yaml.SequenceNode {
		if top.Tag != "!!null" {
			sink.Fault(top.Line, "the file is not a list of items", listHint)
		}
		return
	}
	for _, node := range top.Content {
		if !mapping(node, sink) {
			return
		}
	}
}

func mapping(node *yaml.Node, sink Sink) bool {
	if node.Kind != yaml.MappingNode {
		return sink.Fault(node.Line, "the item is not a mapping of names to values", listHint)
	}
	if len(node.Content) > 2*maxColumns {
		return tooWide(node.Line, sink)
	}
	row := Row{Line: node.Line}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		// In YAML a list or a mapping is more often a missing pair of quotes than meant.
		if key.Kind != yaml.ScalarNode || value.Kind != yaml.ScalarNode {
			return sink.Fault(key.Line, fmt.Sprintf("the value of %.60q is a list or a mapping, not text", key.Value),
				"put it in quotes")
		}
		row.Cells = append(row.Cells, Cell{Line: key.Line, Name: key.Value, Value: value.Value, Unset: value.Tag == "!!null"})
	}
	return sink.Row(row)
}
