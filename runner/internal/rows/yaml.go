package rows

import (
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"

	"agentrun/internal/textfile"
)

const listHint = `start each item with a dash, as in "- id: a"`

func (f *File) parseYAML(text []byte) {
	if len(text) > maxYAMLBytes {
		f.Fault(0, fmt.Sprintf("it is larger than the limit of %d MiB for YAML", maxYAMLBytes>>20), "use JSON Lines")
		return
	}
	top, err := textfile.YAML(text)
	switch fault, invalid := errors.AsType[*textfile.Error](err); {
	case invalid:
		f.Fault(fault.Line, fault.Message, fault.Hint)
	case top.Kind == yaml.SequenceNode:
		for i := 0; i < len(top.Content) && f.more(); i++ {
			f.mapping(top.Content[i])
		}
	case top.Tag != "!!null":
		f.Fault(top.Line, "the file is not a list of items", listHint)
	}
}

func (f *File) mapping(node *yaml.Node) {
	if node.Kind != yaml.MappingNode {
		f.Fault(node.Line, "the item is not a mapping of names to values", listHint)
		return
	}
	if len(node.Content) > 2*maxColumns {
		f.Fault(node.Line, tooWide, "")
		return
	}
	row := Row{Line: node.Line}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		// In YAML a list or a mapping is more often a missing pair of quotes than meant.
		if key.Kind != yaml.ScalarNode || value.Kind != yaml.ScalarNode {
			f.Fault(key.Line, fmt.Sprintf("the value of %.60q is a list or a mapping, not text", key.Value), "put it in quotes")
			return
		}
		row.Cells = append(row.Cells, Cell{Line: key.Line, Name: key.Value, Value: value.Value, Unset: value.Tag == "!!null"})
	}
	f.Take(row)
}
