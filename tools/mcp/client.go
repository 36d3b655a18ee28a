package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

const (
	// handshakeVersion is the last protocol version that opens with
	// "initialize". It goes first, because servers of its time may exit or hang
	// on any other first message, while later ones answer it with an error.
	handshakeVersion = "2025-11-25"
	latestVersion    = ""

	maxTools = 1000
	maxPages = 1000
)

// client is one server, across its sessions.
type client struct {
	Server
	w      *workspace.Workspace
	stale  atomic.Bool // the server's list may differ from listed
	listed []*sdk.Tool // by name; guarded by Clients.refreshing

	mu      sync.Mutex
	session *session
	closed  bool
}

func (c *client) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.StartupTimeout)
	defer cancel()
	err := c.connect(ctx)
	if err == nil {
		c.stale.Store(false)
		c.listed, err = c.session.list(ctx)
	}
	if err == nil {
		return nil
	}
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		return ending
	}
	ending := reason.MCPFailed.End("the MCP server %q did not start: %v", c.Name, err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return ending.WithHint("if it needs more than %s, raise mcp.%s.startup_timeout", c.StartupTimeout, c.Name)
	case c.URL != "":
		return ending.WithHint("check mcp.%s.url and its headers; the server must speak streamable HTTP", c.Name)
	}
	return ending.WithHint("check that the program of mcp.%s.command is installed (setup can do that), "+
		"and that env and pass_env give it the variables it needs", c.Name)
}

// connect replaces c.session. The caller holds c.mu, or is alone.
func (c *client) connect(ctx context.Context) error {
	s, err := c.open(ctx, handshakeVersion)
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered && ctx.Err() == nil {
		if later, laterErr := c.open(ctx, latestVersion); laterErr == nil {
			s, err = later, nil
		}
	}
	if err == nil {
		c.session = s
	}
	return err
}

// current returns the session, which is a new one if a remote server has
// dropped the last. A process is never restarted: its state would be lost unseen.
func (c *client) current(ctx context.Context) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.URL == "" || c.closed || !c.session.lost.Load() {
		return c.session, nil
	}
	c.session.close()
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	c.stale.Store(true)
	return c.session, nil
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.session != nil {
		c.session.close()
	}
}

func (c *client) relist(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.StartupTimeout)
	defer cancel()
	s, err := c.current(ctx)
	if err != nil {
		return err
	}
	listed, err := s.list(ctx)
	if err == nil {
		c.listed = listed
	}
	return err
}

func (s *session) list(ctx context.Context) ([]*sdk.Tool, error) {
	if has := s.rpc.InitializeResult().Capabilities; has == nil || has.Tools == nil {
		return nil, nil
	}
	var listed []*sdk.Tool
	cursor := ""
	s.unlisted.Store(false)
	for range maxPages {
		page, err := request(ctx, s, func() (*sdk.ListToolsResult, error) {
			return s.rpc.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		})
		if err != nil {
			s.unlisted.Store(true)
			return nil, err
		}
		listed = append(listed, page.Tools...)
		if len(listed) > maxTools {
			break
		}
		cursor = page.NextCursor
		if cursor == "" {
			listed = slices.DeleteFunc(listed, func(tool *sdk.Tool) bool { return s.tasks.has(tool.Name) })
			slices.SortStableFunc(listed, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
			return slices.CompactFunc(listed, func(a, b *sdk.Tool) bool { return a.Name == b.Name }), nil
		}
	}
	return nil, fmt.Errorf("its list is longer than the limit of %d tools or %d pages", maxTools, maxPages)
}

// tool makes every tool run alone and in order. A server's readOnlyHint is
// believed only if the server is remote, where it can't hide a changed file.
func (c *client) tool(id toolID, spec event.ToolSpec, readOnly bool) tools.Tool {
	access := tools.Changes
	if c.URL != "" && readOnly {
		access = tools.Asks
	}
	return tools.FromSchema(spec, access, func(ctx context.Context, arguments json.RawMessage) (tools.Result, error) {
		if _, err := c.w.Permit(ctx, id.action()); err != nil {
			return tools.Result{}, err
		}
		var result tools.Result
		call := func() error {
			result = c.call(ctx, id.tool, arguments)
			return ctx.Err()
		}
		if c.URL != "" {
			err := call()
			return result, err
		}
		notes, err := c.w.Watch(ctx, call)
		result.Text = strings.Join(append([]string{result.Text}, notes...), "\n")
		return result, err
	})
}

// call repeats no call that may have reached the tool: one that seems to fail may have acted.
func (c *client) call(ctx context.Context, tool string, arguments json.RawMessage) tools.Result {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	s, err := c.current(ctx)
	if err != nil {
		return errorResult("the MCP server %q can't be reached: %v", c.Name, err)
	}
	send := func() (*sdk.CallToolResult, error) {
		// Over HTTP, some arguments must be headers too, and the SDK learns which from its copy of the list.
		if c.URL != "" && s.unlisted.Load() {
			_, _ = s.list(ctx) // most calls work without it
		}
		return s.rpc.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	}
	answer, err := request(ctx, s, send)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == sdk.CodeHeaderMismatch && c.URL != "" {
		s.unlisted.Store(true) // the list changed at this very moment, and the server ran nothing
		answer, err = request(ctx, s, send)
	}
	switch {
	case err == nil:
		return render(answer)
	case errors.Is(err, context.DeadlineExceeded):
		return errorResult("the MCP server %q did not answer within %s (mcp.%s.timeout). "+
			"The call was cancelled, but may have had its effect.", c.Name, c.Timeout, c.Name)
	case s.lost.Load() && c.URL == "":
		return errorResult("the MCP server %q has stopped, and its tools won't work again in this run: %v", c.Name, err)
	case s.lost.Load():
		return errorResult("the session with the MCP server %q was lost, and the next call opens a new one: %v", c.Name, err)
	}
	return errorResult("the MCP server %q failed: %v", c.Name, err)
}

func errorResult(format string, args ...any) tools.Result {
	return tools.Result{IsError: true, Text: fmt.Sprintf(format, args...)}
}
