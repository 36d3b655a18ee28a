package script

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/textfile"
)

const maxFileBytes = 4 << 20

// Load reads a file of replies. Its error has a line, FILE:LINE: PROBLEM, for each problem.
func Load(path string) (model.Client, error) {
	// A pipe would be empty by the time it is read again, for the run or on resume.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: the script is not a regular file", path)
	}
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, located(path, err)
	}
	return parse(path, text)
}

func parse(path string, text []byte) (model.Client, error) {
	root, err := textfile.YAML(text)
	if err != nil {
		return nil, located(path, err)
	}
	p := &parser{path: path, replies: map[position]reply{}}
	p.script(root)
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	return &player{
		source: path, replies: p.replies, hint: "add a reply to the script; one with text and no calls ends the work",
	}, nil
}

func located(path string, err error) error {
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, fault.Line, strings.TrimSuffix(fault.Message+"; "+fault.Hint, "; "))
	}
	return fmt.Errorf("cannot use the script: %w", err)
}
