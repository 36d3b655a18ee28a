package lsp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"agentrun/internal/fspath"
	"agentrun/tools/workspace"
)

const (
	maxFile = 8 << 20
	// maxOpen bounds the documents that stay open between calls. The server reads the others from disk.
	maxOpen = 64
)

// document is a file whose text the server has from us, and not from disk.
type document struct {
	*text
	name, uri string
	used      int // the session's clock at its last use
}

func (d *document) id() documentID { return documentID{URI: d.uri} }

// read returns a text file and its name. It is judged and logged.
func read(ctx context.Context, w *workspace.Workspace, path string) (name, content string, err error) {
	file, err := w.Open(ctx, path)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err == nil {
		err = checkText(file.Path, data)
	}
	return file.Path, string(data), err
}

func checkText(name string, data []byte) error {
	if len(data) > maxFile {
		return fmt.Errorf("%s is larger than the limit of %d MiB for a language server", name, maxFile>>20)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return fmt.Errorf("%s is binary or UTF-16, and a language server needs UTF-8 text", name)
	}
	return nil
}

// readUnlogged reads a file for the server's eyes alone, so it is judged but not logged.
func (s *session) readUnlogged(name string) (content string, ok bool) {
	if _, ok := s.w.Readable(name); !ok || filepath.IsAbs(name) {
		return "", false
	}
	data, err := s.w.ReadListed(name, nil)
	return string(data), err == nil && checkText(name, data) == nil
}

func (s *session) uri(name string) string {
	return fileURI(fspath.From(s.w.Root(), name))
}

var fileEventTypes = map[string]int{"added": fileCreated, "deleted": fileDeleted}

// catchUp tells the server what has changed since the last call. It also opens
// the changed files, because servers take their time over file events, but
// never answer a request before they have read the documents sent ahead of it.
func (s *session) catchUp(ctx context.Context) error {
	byAge := slices.SortedFunc(maps.Values(s.open), func(a, b *document) int { return cmp.Compare(a.used, b.used) })
	for i, doc := range byAge {
		var err error
		if content, ok := s.readUnlogged(doc.name); !ok || i < len(byAge)-maxOpen {
			err = s.closeDocument(ctx, doc)
		} else if doc.content != content {
			err = s.sendText(ctx, doc.name, content)
		}
		if err != nil {
			return err
		}
	}

	revision := s.w.Revision()
	var events []fileEvent
	var fresh []string
	for _, change := range s.w.ChangedSince(s.revision) {
		if _, ok := s.w.Readable(change.Path); !ok {
			continue
		}
		kind := cmp.Or(fileEventTypes[change.Status], fileChanged)
		events = append(events, fileEvent{s.uri(change.Path), kind})
		if kind != fileDeleted && s.serves(change.Path) && len(fresh) < maxOpen {
			fresh = append(fresh, change.Path)
		}
	}
	s.revision = revision
	if len(events) == 0 {
		return nil
	}
	if err := s.notify(ctx, "workspace/didChangeWatchedFiles", fileEvents{events}); err != nil {
		return err
	}
	for _, name := range fresh {
		if content, ok := s.readUnlogged(name); ok {
			if err := s.sendText(ctx, name, content); err != nil {
				return err
			}
		}
	}
	return nil
}

// load shows the server a file, and waits until it can speak for the file's
// project. The sign of that is its first diagnostics: until then,
// typescript-language-server for one answers from the file alone.
func (s *session) load(ctx context.Context, name, content string) (*document, error) {
	awaited := s.open[name] == nil && s.pushes
	s.inbox.expect(s.uri(name), s.clock+1)
	err := s.sendText(ctx, name, content)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(s.timeouts.push); awaited && s.pushes; {
		_, arrived, updated := s.inbox.published()
		if arrived > 0 {
			break
		}
		s.pushes, err = s.await(ctx, updated, time.Until(deadline))
		if err != nil {
			return nil, err
		}
	}
	return s.open[name], s.awaitIdle(ctx)
}

// sendText makes content the server's text of the file. If that changes anything, s.open has a new document for it.
func (s *session) sendText(ctx context.Context, name, content string) error {
	s.clock++
	old := s.open[name]
	if old != nil && old.content == content {
		old.used = s.clock
		return nil
	}
	doc := &document{text: newText(content), name: name, uri: s.uri(name), used: s.clock}
	s.open[name] = doc
	wire := doc.wire()
	id := documentID{URI: doc.uri, Version: s.clock}
	if old == nil {
		id.LanguageID, id.Text = languageID(name), &wire
		return s.notify(ctx, "textDocument/didOpen", documentParams{Document: id})
	}
	err := s.notify(ctx, "textDocument/didChange", documentParams{Document: id, Changes: []wholeText{{wire}}})
	if err == nil && s.wantsSave {
		err = s.notify(ctx, "textDocument/didSave", documentParams{Document: doc.id(), Text: &wire})
	}
	return err
}

func (s *session) closeDocument(ctx context.Context, doc *document) error {
	delete(s.open, doc.name)
	return s.notify(ctx, "textDocument/didClose", documentParams{Document: doc.id()})
}
