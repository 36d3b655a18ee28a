// Package mcp offers the tools of Model Context Protocol servers to the model.
package mcp

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

const (
	defaultStartupTimeout = 30 * time.Second
	defaultTimeout        = 2 * time.Minute
)

// Server says how to reach one server: by Command or by URL.
type Server struct {
	Name           string
	Command        []string
	Env            []string // NAME=VALUE
	URL            string
	Headers        map[string]string
	StartupTimeout time.Duration // for the handshake and the tool list; 0 is 30 seconds
	Timeout        time.Duration // for each call; 0 is 2 minutes
}

// Clients holds a run's connections. It is safe for concurrent use.
type Clients struct {
	w       *workspace.Workspace
	clients []*client // by name

	refreshing sync.Mutex // held across requests, which mu never is
	mu         sync.Mutex
	names      names
	offered    []tools.Tool
	withheld   map[string]tools.Tool
}

// Connect starts the servers in parallel and reads their tool lists. If one
// fails, it stops the others and returns an *event.Ending.
func Connect(ctx context.Context, w *workspace.Workspace, servers []Server) (*Clients, error) {
	c := &Clients{w: w}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, server := range servers {
		server.StartupTimeout = cmp.Or(server.StartupTimeout, defaultStartupTimeout)
		server.Timeout = cmp.Or(server.Timeout, defaultTimeout)
		client := &client{Server: server, w: w}
		c.clients = append(c.clients, client)
		group.Go(func() error { return client.start(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		c.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	slices.SortFunc(c.clients, func(a, b *client) int { return cmp.Compare(a.Name, b.Name) })
	c.rebuild()
	return c, nil
}

// Tools returns the tools that the policy allows, by server and then by name.
// It asks a server only if that server has announced a change.
func (c *Clients) Tools(ctx context.Context) []tools.Tool {
	c.refresh(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.offered)
}

// Withheld returns the tool of this name if a server has it and the policy
// denies it. Running it logs the denial and reaches no server.
func (c *Clients) Withheld(name string) (tools.Tool, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tool, ok := c.withheld[name]
	return tool, ok
}

// ServerOf returns the name of the server that a tool came from, or "".
func (c *Clients) ServerOf(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.names.owner[name].server
}

// Close ends the sessions, and the processes with all their descendants.
func (c *Clients) Close() {
	var wg sync.WaitGroup
	for _, client := range c.clients {
		wg.Go(client.close)
	}
	wg.Wait()
}

func (c *Clients) refresh(ctx context.Context) {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	changed := false
	for _, client := range c.clients {
		if !client.stale.Swap(false) {
			continue
		}
		switch err := client.relist(ctx); {
		case err == nil:
			changed = true
		case ctx.Err() != nil:
			client.stale.Store(true)
		default:
			event.Warn(ctx, "kept the earlier list of tools, since the MCP server %q did not list them: %v", client.Name, err)
		}
	}
	if changed {
		c.rebuild()
	}
}

func (c *Clients) rebuild() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ids []toolID
	for _, client := range c.clients {
		for _, listed := range client.listed {
			ids = append(ids, toolID{client.Name, listed.Name})
		}
	}
	c.names.assign(ids)

	c.offered, c.withheld = nil, map[string]tools.Tool{}
	for _, client := range c.clients {
		for _, listed := range client.listed {
			id := toolID{client.Name, listed.Name}
			spec := specOf(c.names.given[id], listed, c.w.Masker())
			if c.w.Allows(id.action()) {
				c.offered = append(c.offered, client.tool(id, spec, listed.Annotations != nil && listed.Annotations.ReadOnlyHint))
				continue
			}
			// Without its schema, a wrong call is a denial too, and not a lesson in calling it.
			spec.Schema = []byte(anyArguments)
			c.withheld[spec.Name] = client.tool(id, spec, false)
		}
	}
}

// toolID is a tool under the names that the task and the server gave it.
type toolID struct{ server, tool string }

func (id toolID) action() policy.Action {
	return policy.Action{Kind: policy.MCP, Tool: id.server + ":" + id.tool}
}
