// Package project finds the rules and skills that a repository keeps for coding agents.
//
// Names are relative to the workspace, so those above it begin with "../".
package project

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"agentrun/internal/chars"
	"agentrun/internal/xslices"
	"agentrun/tools/workspace"
)

// Project is what was found.
type Project struct {
	Rules    []Rule // the outermost first
	Skills   []Skill
	Warnings []string
}

// loader reads one project.
type loader struct {
	Project
	w      *workspace.Workspace
	budget int             // bytes, for the rules that always hold, and for each other rule or skill
	always map[string]bool // the real paths of those rules
	seen   map[string]bool // those of the skills, since one folder is often a link to another
}

// Load reads the rules and skills, as far as the policy allows.
func Load(ctx context.Context, w *workspace.Workspace, budget int) (Project, error) {
	l := &loader{w: w, budget: budget, always: map[string]bool{}, seen: map[string]bool{}}
	below, err := foldersBelow(ctx, w)
	if err != nil {
		return Project{}, err
	}
	// The nearest come first, so that they get the room, and their skills the names.
	var outermostFirst []Rule
	room := budget
	for _, dir := range w.UpToRepository() {
		outermostFirst = append(l.rulesIn(ctx, dir, &room), outermostFirst...)
		l.skillsIn(ctx, dir)
	}
	l.Rules = outermostFirst
	for _, dir := range below {
		l.Rules = append(l.Rules, l.rulesIn(ctx, dir, &room)...)
		l.skillsIn(ctx, dir)
	}
	return l.Project, ctx.Err()
}

// vendoredFolders are the folders whose rules were written for some other project.
var vendoredFolders = []string{"node_modules", "vendor", "third_party", "testdata", "fixtures", "__fixtures__"}

// foldersBelow returns the workspace's subfolders that may have rules or skills, sorted.
func foldersBelow(ctx context.Context, w *workspace.Workspace) ([]string, error) {
	files, err := w.Files(ctx)
	var dirs []string
	for _, file := range files {
		dir, ok := owningFolder(file)
		isVendored := func(part string) bool { return slices.Contains(vendoredFolders, part) }
		if ok && dir != "" && !slices.ContainsFunc(strings.Split(dir, "/"), isVendored) {
			dirs = append(dirs, path.Clean(dir))
		}
	}
	return xslices.SortedSet(dirs), err
}

// agentPaths begin the names of what coding agents keep in a folder.
var agentPaths = []string{
	".agents/", ".claude/", ".cursor/", ".github/instructions/", ".github/skills/", ".github/copilot-instructions.md",
}

// owningFolder reports whether a file lies where rules or skills are kept, and for which folder.
func owningFolder(file string) (dir string, ok bool) {
	start := 0
	for part := range strings.SplitAfterSeq(file, "/") {
		isAgentPath := func(place string) bool { return strings.HasPrefix(file[start:], place) }
		if slices.ContainsFunc(agentPaths, isAgentPath) || slices.Contains(ruleFiles, part) {
			return file[:start], true
		}
		start += len(part)
	}
	return "", false
}

func (l *loader) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

func (l *loader) abs(name string) string { return filepath.Join(l.w.Root(), name) }

// list returns the names in a folder. Each is judged when it is read.
func (l *loader) list(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(l.abs(dir)) // most projects have no such folder
	return entries
}

// document is the start of a text file, masked, with LF endings.
type document struct {
	text string
	real string // its path with links resolved
	cut  bool
}

// errNotOffered stands for a file that is missing or may not be read. Neither is worth a warning.
var errNotOffered = errors.New("there is no such file that may be read")

func (l *loader) read(ctx context.Context, name string, limit int) (document, error) {
	if info, err := os.Stat(l.abs(name)); err != nil || info.IsDir() {
		return document{}, errNotOffered
	}
	file, err := l.w.OpenGuidance(ctx, name)
	if _, denied := errors.AsType[*workspace.Denied](err); denied {
		return document{}, errNotOffered
	} else if err != nil {
		return document{}, err
	}
	defer file.Close()
	if l.isStrayLink(name, file.Path) {
		return document{}, errors.New("it is a link out of the workspace, to what is no rule or skill; " +
			"read.allow can name that")
	}
	enc, bom := chars.DetectAt(file, int64(limit))
	if enc == chars.Binary {
		return document{}, errors.New("it is not text")
	}
	content := bufio.NewReader(file)
	_, _ = content.Discard(bom) // ReadAll meets any error again
	data, err := io.ReadAll(io.LimitReader(enc.Reader(content), int64(limit)+1))
	doc := document{real: file.Path, cut: len(data) > limit}

	var masked bytes.Buffer
	stream := l.w.Masker().Writer(&masked)
	_, _ = stream.Write(data) // a Buffer takes everything
	if doc.cut {
		// The stream stays open, and so holds back a secret that the limit fell within.
		masked.Truncate(len(bytes.TrimRightFunc(masked.Bytes(), func(r rune) bool { return r == utf8.RuneError })))
	} else {
		_ = stream.Close()
	}
	doc.text = strings.TrimSpace(strings.ReplaceAll(chars.String(masked.Bytes()), "\r\n", "\n"))
	return doc, err
}

// isStrayLink reports whether a link in the workspace, which anyone may have made, opens
// a file of the wider repository that is neither meant for agents nor allowed by the policy.
func (l *loader) isStrayLink(name, target string) bool {
	if Above(name) || !filepath.IsAbs(target) {
		return false
	}
	up := l.w.UpToRepository()
	_, isGuidance := owningFolder(strings.TrimPrefix(target, l.abs(up[len(up)-1])))
	_, isAllowed := l.w.Readable(name)
	return !isGuidance && !isAllowed && path.Base(target) != "SKILL.md"
}

// markCut warns of a file that didn't fit, and returns what to tell the model.
func (l *loader) markCut(name string) string {
	l.warn("%q doesn't fit the %d KiB that this model has room for, so the model gets only its start", name, l.budget>>10)
	if Above(name) {
		return fmt.Sprintf("\n[%s is cut here.]", name)
	}
	return fmt.Sprintf("\n[%s is cut here. read_file shows the rest.]", name)
}

// Above reports whether a name lies outside the workspace.
func Above(name string) bool { return !filepath.IsLocal(name) }
