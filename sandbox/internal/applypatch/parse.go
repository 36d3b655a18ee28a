package applypatch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"agentrun/internal/xslices"
)

// The marker lines of a patch.
const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	addFile    = "*** Add File: "
	deleteFile = "*** Delete File: "
	updateFile = "*** Update File: "
	moveTo     = "*** Move to: "
	endOfFile  = "*** End of File"
)

// A section is what a patch does to one file.
type section struct {
	marker  string // addFile, deleteFile or updateFile
	path    string
	newPath string
	hunks   []hunk
}

// A hunk is a run of lines that each start with a space, a minus or a plus.
type hunk struct {
	anchors []string // lines that come before it, such as a function's first
	lines   []string
	atEnd   bool
}

func parse(patch string) ([]section, error) {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(patch), "\r\n", "\n"), "\n")
	last := len(lines) - 1
	if last == 0 || strings.TrimSpace(lines[0]) != beginPatch || strings.TrimSpace(lines[last]) != endPatch {
		return nil, fmt.Errorf("a patch starts with the line %q and ends with %q", beginPatch, endPatch)
	}
	var sections []section
	for i, line := range lines[1:last] {
		var err error
		switch started, ok := startSection(line); {
		case ok:
			sections = append(sections, started)
		case len(sections) > 0:
			err = sections[len(sections)-1].add(line)
		case strings.TrimSpace(line) != "":
			err = fmt.Errorf("expected %q, %q or %q and a path", addFile, updateFile, deleteFile)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of the patch: %w", i+2, err)
		}
	}
	if len(sections) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return sections, nil
}

func startSection(line string) (section, bool) {
	for _, marker := range []string{addFile, deleteFile, updateFile} {
		if path, ok := strings.CutPrefix(line, marker); ok {
			return section{marker: marker, path: strings.TrimSpace(path)}, true
		}
	}
	return section{}, false
}

// add takes the next line of the section.
func (s *section) add(line string) error {
	isHeader := strings.HasPrefix(line, "@@")
	if len(s.hunks) == 0 || isHeader && len(s.hunks[len(s.hunks)-1].lines) > 0 {
		s.hunks = append(s.hunks, hunk{})
	}
	h := &s.hunks[len(s.hunks)-1]
	switch {
	case line == "": // models drop the space of an empty context line
		h.lines = append(h.lines, "")
	case s.marker == deleteFile:
		return errors.New("a file to delete takes no lines")
	case strings.TrimSpace(line) == endOfFile:
		h.atEnd = true
	case s.marker == addFile && line[0] != '+':
		return errors.New("each line of a new file starts with +")
	case strings.HasPrefix(line, moveTo):
		s.newPath = strings.TrimSpace(line[len(moveTo):])
	case isHeader:
		if anchor := anchorOf(line); anchor != "" {
			h.anchors = append(h.anchors, anchor)
		}
	case strings.ContainsAny(line[:1], " -+"):
		h.lines = append(h.lines, line)
	default:
		return errors.New("each line of a hunk starts with a space, - or +")
	}
	return nil
}

// anchorOf returns the text of a hunk's header. The line numbers of a unified diff are left out.
func anchorOf(header string) string {
	text := strings.TrimSpace(strings.TrimPrefix(header, "@@"))
	if numbers, _, ok := strings.Cut(text, "@@"); ok && strings.Trim(numbers, "-+0123456789, ") == "" {
		return ""
	}
	return text
}

// body returns the hunk's lines, less the empty ones that only set it off from the next.
func (h hunk) body() []string {
	lines := h.lines
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return xslices.Map(lines, func(line string) string { return cmp.Or(line, " ") })
}
