package drive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/plainjson"
)

// maxLoggedInput bounds a call's input in the log. What it wrote is in the patch.
const maxLoggedInput = 64 << 10

// toolCall is what the agent has said of one call so far.
type toolCall struct {
	id          acp.ToolCallId
	name, title string
	kind        acp.ToolKind
	status      acp.ToolCallStatus
	input       json.RawMessage
	output      json.RawMessage
	locations   []acp.ToolCallLocation
	content     []acp.ToolCallContent

	logged   event.ToolCall // empty until it starts
	started  time.Time
	asked    bool
	finished bool
}

// patch sets the field if the update has a value for it.
func patch[T any](field *T, change acp.Patch[T]) {
	if value, ok := change.Value(); ok {
		*field = value
	}
}

// mergeCall adds an update to what is known of its call. A new call takes a step. announced says that
// the update may be the first of a call, so that the id of a finished call then stands for a new one.
func (t *transcript) mergeCall(update acp.ToolCallUpdate, announced bool) (*toolCall, error) {
	if update.ToolCallId == "" {
		return nil, errors.New("the tool call has no id")
	}
	var c *toolCall
	for _, known := range slices.Backward(t.calls) {
		if known.id == update.ToolCallId {
			c = known
			break
		}
	}
	if c == nil || c.finished && announced {
		if err := t.takeStep(); err != nil {
			return nil, err
		}
		c = &toolCall{id: update.ToolCallId}
		t.calls = append(t.calls, c)
	}
	patch(&c.name, update.Name)
	patch(&c.title, update.Title)
	patch(&c.kind, update.Kind)
	patch(&c.status, update.Status)
	patch(&c.input, update.RawInput)
	patch(&c.output, update.RawOutput)
	patch(&c.locations, update.Locations)
	patch(&c.content, update.Content)
	return c, nil
}

// updateCall logs a call once it is under way: while pending, its input may still be missing.
func (t *transcript) updateCall(ctx context.Context, params json.RawMessage, announced bool) error {
	var body struct{ Update acp.ToolCallUpdate }
	if err := json.Unmarshal(params, &body); err != nil {
		return err
	}
	c, err := t.mergeCall(body.Update, announced)
	switch {
	case err != nil:
	case c.status == acp.ToolCallStatusInProgress:
		t.start(ctx, c)
	case c.status == acp.ToolCallStatusCompleted, c.status == acp.ToolCallStatusFailed:
		t.finish(ctx, c, c.result(), c.status == acp.ToolCallStatusFailed)
	}
	return err
}

// start logs the call, unless that is done. It returns the context for the call's events.
func (t *transcript) start(ctx context.Context, c *toolCall) context.Context {
	if c.logged.ID != "" {
		return event.WithCall(ctx, c.logged.ID, c.logged.Name)
	}
	// The id is ours, since the agent's need not be unique in the run.
	c.logged = event.ToolCall{ID: fmt.Sprintf("call_%d", t.messages+1), Name: t.toolName(c), Arguments: t.arguments(c)}
	c.started = time.Now()
	t.flush(ctx, "tool_use", c.logged)
	ctx = event.WithCall(ctx, c.logged.ID, c.logged.Name)
	t.record(ctx, &event.ToolStarted{Arguments: c.logged.Arguments})
	return ctx
}

func (t *transcript) finish(ctx context.Context, c *toolCall, text string, failed bool) {
	if c.finished {
		return
	}
	ctx = t.start(ctx, c)
	if !c.asked && !failed {
		t.warnIfForbidden(ctx, c)
	}
	output, err := t.job.Outputs.Fit(cmp.Or(text, "(no output)"))
	if err != nil {
		event.Warn(ctx, "the whole output of %s was not kept: %v", c.logged.Name, err)
	}
	t.record(ctx, &event.ToolFinished{
		Output: output.Text, OutputFile: output.File, IsError: failed, DurationMS: time.Since(c.started).Milliseconds(),
	})
	*c = toolCall{id: c.id, logged: c.logged, finished: true}
}

// warnIfForbidden tells of a command that can't be stopped any more. Its changes are judged like any other.
func (t *transcript) warnIfForbidden(ctx context.Context, c *toolCall) {
	if c.kind != acp.ToolKindExecute {
		return
	}
	ws := t.job.Workspace
	if actions, err := c.actions(ws); err == nil && !ws.Allows(actions[0]) {
		command := clip(t.clean(actions[0].Command), 200)
		event.Warn(ctx, "the agent ran %q without asking, and the policy would have denied it", command)
	}
}

// toolName is the call's kind. The agent's own name for it could be mistaken for one of agentrun's tools.
func (t *transcript) toolName(c *toolCall) string {
	return cmp.Or(clip(t.clean(strings.Join(strings.Fields(string(c.kind)), "_")), 40), string(acp.ToolKindOther))
}

// arguments puts the call's subject where reports look for it, beside the agent's own input.
func (t *transcript) arguments(c *toolCall) string {
	in := c.details()
	logged := struct {
		Label   string          `json:"label,omitempty"`
		Command string          `json:"command,omitempty"`
		URL     string          `json:"url,omitempty"`
		Path    string          `json:"path,omitempty"`
		Input   json.RawMessage `json:"input,omitempty"`
	}{Label: clip(t.clean(c.title), 500), Command: in.command, URL: cmp.Or(in.urls...)}
	if len(in.paths) > 0 && c.kind != acp.ToolKindSearch {
		logged.Path = strings.TrimPrefix(in.paths[0], t.job.Workspace.Root()+"/")
	}
	if len(c.input) <= maxLoggedInput {
		logged.Input = c.input
	}
	return t.clean(t.job.Outputs.Mask.JSON(plainjson.String(logged)))
}

func (c *toolCall) result() string {
	var parts []string
	for _, item := range c.content {
		switch {
		case item.Content != nil && item.Content.Content.Text != nil:
			parts = append(parts, item.Content.Content.Text.Text)
		case item.Diff != nil:
			parts = append(parts, "[a change to "+item.Diff.Path+"]")
		}
	}
	return cmp.Or(strings.Join(parts, "\n"), string(c.output))
}
