package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"agentrun/internal/fspath"
	"agentrun/tools/workspace"
)

// plan is a server's workspace edit, put in the order that a workspace.Edit
// can judge before it acts: first all writes, under the names that the files
// have now, and then the moves and deletions.
type plan struct {
	files   []*plannedFile
	byName  map[string]*plannedFile
	moves   []move
	removed []removal
	idle    bool // set by apply: there was nothing to change
}

type plannedFile struct {
	name               string
	created            bool
	overwrite, ifFresh bool // how to create it if it exists
	before             string
	rounds             [][]textEdit // each refers to the text that the one before left
}

type move struct{ from, to string }

type removal struct {
	name     string
	optional bool
}

func newPlan(edit workspaceEdit, nameOf func(uri string) (string, error)) (*plan, error) {
	changes := edit.DocumentChanges
	if len(changes) == 0 {
		for _, uri := range slices.Sorted(maps.Keys(edit.Changes)) {
			changes = append(changes, documentChange{TextDocument: documentID{URI: uri}, Edits: edit.Changes[uri]})
		}
	}
	p := &plan{byName: map[string]*plannedFile{}}
	for _, change := range changes {
		if err := p.add(change, nameOf); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) add(change documentChange, nameOf func(uri string) (string, error)) error {
	name, err := nameOf(cmp.Or(change.TextDocument.URI, change.OldURI, change.URI)) // each kind has one of these
	if err != nil {
		return err
	}
	present, ok := p.presentName(name)
	if !ok || present != name && (change.Kind == "rename" || change.Kind == "delete") {
		return fmt.Errorf("the language server wants to use %s again after moving or deleting it, "+
			"which is not supported", name)
	}
	switch change.Kind {
	case "":
		file := p.file(present)
		// Through a link, a server may see one file as two.
		if !slices.ContainsFunc(file.rounds, func(round []textEdit) bool { return slices.Equal(round, change.Edits) }) {
			file.rounds = append(file.rounds, change.Edits)
		}
	case "create":
		*p.file(present) = plannedFile{
			name: present, created: true, overwrite: change.Options.Overwrite, ifFresh: change.Options.IgnoreIfExists,
		}
	case "rename":
		to, err := nameOf(change.NewURI)
		if err != nil {
			return err
		}
		if p.byName[to] != nil || slices.ContainsFunc(p.moves, func(m move) bool { return m.to == to }) {
			return fmt.Errorf("the language server wants two files to be %s", to)
		}
		p.moves = append(p.moves, move{name, to})
	case "delete":
		p.removed = append(p.removed, removal{name, change.Options.IgnoreIfNotExists})
	default:
		return fmt.Errorf("the language server wants an unknown kind of change, %q", change.Kind)
	}
	return nil
}

func (p *plan) file(name string) *plannedFile {
	if p.byName[name] == nil {
		p.byName[name] = &plannedFile{name: name}
		p.files = append(p.files, p.byName[name])
	}
	return p.byName[name]
}

// presentName undoes the moves planned so far. It fails for a name that the plan has vacated.
func (p *plan) presentName(name string) (string, bool) {
	for _, m := range slices.Backward(p.moves) {
		if rest, ok := fspath.Rel(m.to, name); ok {
			name = path.Join(m.from, rest)
		} else if fspath.Inside(m.from, name) {
			return "", false
		}
	}
	return name, !slices.ContainsFunc(p.removed, func(r removal) bool { return r.name == name })
}

func (p *plan) apply(ctx context.Context, w *workspace.Workspace, e *workspace.Edit) error {
	p.idle = len(p.moves)+len(p.removed) == 0
	for _, file := range p.files {
		wrote, err := file.write(e)
		if err != nil {
			return err
		}
		p.idle = p.idle && !wrote
	}
	for _, m := range p.moves {
		if err := e.Move(m.from, m.to); err != nil {
			return err
		}
	}
	for _, r := range p.removed {
		// A folder stays: it may hold files that the server knows nothing of, and no checkpoint keeps.
		if _, err := w.List(ctx, r.name); err == nil {
			continue
		}
		if err := e.Delete(r.name); err != nil && (!r.optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

func (f *plannedFile) write(e *workspace.Edit) (wrote bool, err error) {
	data, err := e.Read(f.name)
	exists, content := err == nil, string(data)
	switch {
	case !exists && (!f.created || !errors.Is(err, fs.ErrNotExist)):
		return false, err
	case !f.created && content != f.before:
		return false, changedMeanwhile(f.name)
	case f.created && f.overwrite:
		content = ""
	case f.created && exists && !f.ifFresh:
		return false, fmt.Errorf("it would create %s, which exists", f.name)
	}
	for _, edits := range f.rounds {
		content, err = newText(content).apply(edits)
		if err != nil {
			return false, fmt.Errorf("the language server's edit does not fit %s: %w", f.name, err)
		}
	}
	if exists && content == string(data) {
		return false, nil
	}
	return true, e.Write(f.name, []byte(content))
}
