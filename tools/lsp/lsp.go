// Package lsp gives the model a language server's knowledge of the code.
package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/tools"
	"agentrun/tools/workspace"
)

// Server says how to start a language server, and which files are its own.
type Server struct {
	Name    string
	Command []string
	Files   []string // globs; one without a slash matches in any folder
}

func (s Server) serves(name string) bool {
	return slices.ContainsFunc(s.Files, func(glob string) bool {
		if !strings.Contains(glob, "/") {
			return doublestar.MatchUnvalidated(glob, path.Base(name))
		}
		return doublestar.MatchUnvalidated(strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/"), name)
	})
}

// Clients holds a run's language servers. It is safe for concurrent use.
type Clients struct {
	w       *workspace.Workspace
	clients []*client // by name
}

// New starts nothing: a server starts when a tool first needs it.
func New(w *workspace.Workspace, servers []Server) *Clients {
	c := &Clients{w: w}
	for _, server := range servers {
		c.clients = append(c.clients, newClient(w, server))
	}
	slices.SortFunc(c.clients, func(a, b *client) int { return cmp.Compare(a.Name, b.Name) })
	return c
}

// Tools returns the four tools, or none if there is no server.
func (c *Clients) Tools() []tools.Tool {
	if len(c.clients) == 0 {
		return nil
	}
	return []tools.Tool{
		tools.New("diagnostics", "List the errors and warnings in a file as it is now. For "+c.globs()+".",
			tools.Asks, c.diagnostics),
		tools.New("go_to_definition", "Find where a symbol is defined, from a line that uses it.", tools.Asks, c.definition),
		tools.New("find_references", "List the lines that declare or use a symbol, from one line that has it.",
			tools.Asks, c.references),
		tools.New("rename_symbol", "Rename a symbol wherever it is used. Every file changes, or none.",
			tools.Changes, c.rename),
	}
}

// Check starts every server, and returns what went wrong.
func (c *Clients) Check(ctx context.Context) error {
	problems := make([]error, len(c.clients))
	var wg sync.WaitGroup
	for i, client := range c.clients {
		wg.Go(func() {
			problems[i] = client.use(ctx, func(context.Context, *session) error { return nil })
		})
	}
	wg.Wait()
	return errors.Join(problems...)
}

// Close stops the servers that were started, with all their descendants.
func (c *Clients) Close() {
	var wg sync.WaitGroup
	for _, client := range c.clients {
		wg.Go(client.close)
	}
	wg.Wait()
}

func (c *Clients) globs() string {
	var globs []string
	for _, client := range c.clients {
		globs = append(globs, client.Files...)
	}
	return strings.Join(globs, ", ")
}

// withFile runs ask with the file's server, once that knows the workspace as it is now.
func (c *Clients) withFile(
	ctx context.Context, file string, ask func(context.Context, *session, *document) error,
) error {
	name, content, err := read(ctx, c.w, file)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(c.clients, func(client *client) bool { return client.serves(name) })
	if i < 0 {
		return fmt.Errorf("no language server is set up for %s, only for %s", name, c.globs())
	}
	return c.clients[i].use(ctx, func(ctx context.Context, s *session) error {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		if fresh, ok := s.readUnlogged(name); ok {
			content = fresh // the wait for the server may have been long
		}
		doc, err := s.load(ctx, name, content)
		if err != nil {
			return err
		}
		return ask(ctx, s, doc)
	})
}
