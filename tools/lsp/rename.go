package lsp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

const (
	// maxRounds bounds how often a rename is asked for again with more files open.
	maxRounds    = 4
	maxLeftovers = 10
)

type renameInput struct {
	symbolInput
	NewName string `json:"new_name"`
}

func (c *Clients) rename(ctx context.Context, in renameInput) (tools.Result, error) {
	newName := strings.TrimSpace(in.NewName)
	if newName == "" || strings.ContainsAny(newName, "\r\n") {
		return tools.Result{}, errors.New("new_name must be a name, on one line")
	}
	var p *plan
	var server Server
	err := c.withFile(ctx, in.Path, func(ctx context.Context, s *session, doc *document) error {
		server = s.Server
		at, err := s.locate(ctx, doc, in.symbolInput)
		if err == nil {
			p, err = s.planRename(ctx, doc, at, newName)
		}
		return err
	})
	var changes []event.Change
	if err == nil {
		changes, err = c.w.Edit(ctx, func(e *workspace.Edit) error { return p.apply(ctx, c.w, e) })
	}
	if err == nil && p.idle {
		err = fmt.Errorf("the language server found nothing to change for %q", in.Symbol)
	}
	if err != nil {
		return tools.Result{}, fmt.Errorf("nothing was renamed: %w", err)
	}
	return tools.Result{Text: describeRename(in.Symbol, newName, changes) + c.leftovers(ctx, server, in.Symbol)}, nil
}

// leftovers names the files that still have the old name. A server renames only
// what its build includes and what it can resolve, and says nothing of the rest.
func (c *Clients) leftovers(ctx context.Context, server Server, symbol string) string {
	from, to := lastWord(symbol)
	word := symbol[from:to]
	if word == "" {
		return ""
	}
	files, _ := c.w.Files(ctx) // the rename stands even if this fails
	var found []string
	var data []byte
	for _, name := range files {
		if ctx.Err() != nil || len(found) > maxLeftovers {
			break
		}
		if !server.serves(name) {
			continue
		}
		data, _ = c.w.ReadListed(name, data)
		if bytes.Contains(data, []byte(word)) && len(occurrences(c.w.Masker().String(string(data)), word)) > 0 {
			found = append(found, name)
		}
	}
	if len(found) == 0 {
		return ""
	}
	if len(found) > maxLeftovers {
		found[maxLeftovers] = "and more"
	}
	return fmt.Sprintf("\nThe word %s remains, as something else or as a use that the server missed, in: %s",
		word, strings.Join(found, ", "))
}

// planRename asks until every file in the answer was open when it asked. Only
// then is it certain which text the positions count in: what the server read
// from disk may be out of date, or begin with a byte order mark.
func (s *session) planRename(ctx context.Context, doc *document, at position, newName string) (*plan, error) {
	params := documentParams{Document: doc.id(), Position: &at, NewName: newName}
	for range maxRounds {
		var answer workspaceEdit
		if err := s.call(ctx, "textDocument/rename", params, &answer); err != nil {
			return nil, err
		}
		p, err := newPlan(answer, func(uri string) (string, error) { return s.nameToChange(ctx, uri) })
		if err != nil {
			return nil, err
		}
		settled := true
		for _, file := range p.files {
			if file.created {
				continue
			}
			_, file.before, err = read(ctx, s.w, file.name)
			if err != nil {
				return nil, err
			}
			known := s.open[file.name]
			if err := s.sendText(ctx, file.name, file.before); err != nil {
				return nil, err
			}
			sent := s.open[file.name] != known
			if sent && file.name == doc.name {
				return nil, changedMeanwhile(file.name)
			}
			settled = settled && !sent
		}
		if settled {
			return p, nil
		}
	}
	return nil, errors.New("the files keep changing while the language server reads them; try again")
}

// nameToChange returns the workspace's name for a file that a rename touches.
func (s *session) nameToChange(ctx context.Context, uri string) (string, error) {
	abs, isFile := filePath(uri)
	name, readable := s.w.Readable(abs)
	if !isFile || filepath.IsAbs(name) || !readable && !fspath.Inside(s.w.Root(), abs) {
		return "", errors.New("it would change a file outside the workspace")
	}
	if readable {
		return name, nil
	}
	// This logs the denial, whose own words would name the file.
	if _, _, err := read(ctx, s.w, abs); endsRun(err) {
		return "", err
	}
	return "", errors.New("it would change a file that the policy does not let you read")
}

func changedMeanwhile(name string) error {
	return fmt.Errorf("%s changed while the language server was working; try again", name)
}

func describeRename(symbol, newName string, changes []event.Change) string {
	lines := []string{fmt.Sprintf("Renamed %s to %s.", symbol, newName)}
	for _, change := range changes {
		if change.From != "" {
			change.Path = change.From + " to " + change.Path
		}
		lines = append(lines, change.Status+" "+change.Path)
	}
	return strings.Join(lines, "\n")
}
