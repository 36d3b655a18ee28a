package serve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/runner/internal/builtin"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
)

// One update must stay well within the size of a message. The patch has everything.
const (
	maxDiffFile  = 512 << 10
	maxDiffTotal = 1 << 20
)

// view shows events to the client: live ones, or those of a loaded session.
type view struct {
	*session
	replay    bool
	streamed  bool // the reply under way has been sent in pieces
	spoke     bool // the last thing sent was a message's text
	calls     map[[2]string]*shownCall
	revisions func(id string) ([]checkpoint.Revised, error)
}

type shownCall struct {
	id    acp.ToolCallId
	diffs []acp.ToolCallContent
}

func (c *session) newView(replay bool) *view {
	return &view{session: c, replay: replay, calls: map[[2]string]*shownCall{}}
}

func (v *view) send(update acp.SessionUpdate) {
	v.spoke = update.AgentMessageChunk != nil
	// The protocol wants the updates of a cancelled prompt too.
	_ = v.server.conn.SessionUpdate(context.Background(), acp.SessionNotification{SessionId: v.id, Update: update})
}

// remark shows a note of agentrun's own, as a quotation within the message: the protocol has no other place for it.
func (v *view) remark(format string, args ...any) {
	text := "> agentrun: " + strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n> ") + "\n\n"
	if v.spoke {
		text = "\n\n" + text
	}
	v.send(acp.UpdateAgentMessageText(text))
	v.spoke = false
}

func (v *view) show(e event.Event) {
	switch data := e.Data.(type) {
	case *event.UserMessage:
		v.userMessage(e, data)
	case *event.ModelRequest:
		if e.Thread == "" {
			v.streamed = false
		}
	case *event.Delta:
		if e.Thread == "" {
			v.streamed = v.words(data.Reasoning, data.Text) || v.streamed
		}
	case *event.AssistantMessage:
		if e.Thread == "" && !v.streamed {
			v.words(data.Reasoning, data.Text)
		}
	case *event.ToolStarted:
		v.startCall(e, data.Arguments)
	case *event.ToolFinished:
		v.finishCall(e, data)
	case *event.Checkpoint:
		if call := v.calls[[2]string{e.Thread, e.CallID}]; call != nil {
			call.diffs = append(call.diffs, v.diffs(data)...)
		} else {
			v.showFinished(e, "Changed files", acp.ToolKindEdit, true, v.diffs(data)...)
		}
	case *event.Command:
		v.showFinished(e, e.Tool+": "+data.Name, acp.ToolKindExecute, data.ExitCode == 0, textContent(data.Output))
	case *event.Check:
		v.showFinished(e, "check: "+data.Name, acp.ToolKindExecute, data.Passed, textContent(data.Output))
	case *event.Output:
		v.send(acp.UpdateAgentMessageText(string(data.Value)))
	case *event.Result:
		v.showResult(data)
	case *event.Warning:
		if !v.warned[data.Message] {
			v.warned[data.Message] = true
			v.remark("%s", data.Message)
		}
	case *event.Permission:
		if data.Reverted && e.CallID == "" { // within a call, its result tells
			v.remark("the change to %s was put back by %s", data.Subject, data.Rule)
		}
	case *event.Retry:
		if !v.replay { // what has been streamed can't be taken back
			v.remark("the request failed, and is made again: %s", data.Error)
		}
	case *event.Fallback:
		v.remark("%s takes over from %s: %s", data.To, data.From, data.Reason)
		if !v.replay {
			v.send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: v.options()}})
		}
	}
}

func (v *view) words(thought, text string) (sent bool) {
	if thought != "" {
		v.send(acp.UpdateAgentThoughtText(thought))
	}
	if text != "" {
		v.send(acp.UpdateAgentMessageText(text))
	}
	return thought+text != ""
}

func (v *view) userMessage(e event.Event, message *event.UserMessage) {
	// The client has its own prompt already, but not what someone steered.
	if e.Thread != "" || message.Kind != event.Steer && (message.Kind != event.Prompt || !v.replay) {
		return
	}
	v.send(acp.UpdateUserMessageText(message.Text))
	for _, image := range message.Images {
		v.send(acp.UpdateUserMessage(acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)))
	}
}

func (v *view) showResult(result *event.Result) {
	_, answered := stopReason(*result) // if not, the prompt's error has the reason
	if result.ExitCode != 0 && result.Status != event.Cancelled && (answered || v.replay) {
		v.remark("%s: %s", result.Status, result.Reason)
	}
	if v.server.task.Workspace.Isolate && result.Changed {
		v.remark("the changes are in a copy; agentrun apply %s --task %s brings them here", v.id, v.server.task.File)
	}
}

// callID is unique in the run, which a model's own ids need not be.
func callID(e event.Event) acp.ToolCallId { return acp.ToolCallId(fmt.Sprintf("event-%d", e.Seq)) }

func textContent(text string) acp.ToolCallContent { return acp.ToolContent(acp.TextBlock(text)) }

func status(ok bool) acp.ToolCallStatus {
	if ok {
		return acp.ToolCallStatusCompleted
	}
	return acp.ToolCallStatusFailed
}

// showFinished shows something that has already happened as a finished call.
func (v *view) showFinished(e event.Event, title string, kind acp.ToolKind, ok bool, content ...acp.ToolCallContent) {
	v.send(acp.StartToolCall(callID(e), title, acp.WithStartKind(kind),
		acp.WithStartStatus(status(ok)), acp.WithStartContent(content)))
}

func (v *view) startCall(e event.Event, arguments string) *shownCall {
	var in struct{ Command, URL, Query, Regex, Glob, Symbol, Path, Source, Label string }
	_ = json.Unmarshal([]byte(arguments), &in) // a model's arguments may be anything
	subject := cmp.Or(in.Command, in.URL, in.Query, in.Regex, in.Glob, in.Symbol, in.Path, in.Source, in.Label)
	subject, _, _ = strings.Cut(subject, "\n")
	title := strings.TrimSpace(fmt.Sprintf("%s %.200s", e.Tool, subject))
	if e.Thread != "" {
		title = e.Thread + ": " + title
	}
	call := &shownCall{id: callID(e)}
	v.calls[[2]string{e.Thread, e.CallID}] = call
	update := acp.StartToolCall(call.id, title, acp.WithStartKind(kindOf(e.Tool)),
		acp.WithStartStatus(acp.ToolCallStatusInProgress))
	if json.Valid([]byte(arguments)) {
		update.ToolCall.RawInput = json.RawMessage(arguments)
	}
	if path := cmp.Or(in.Path, in.Source); path != "" {
		update.ToolCall.Locations = []acp.ToolCallLocation{{Path: v.absolute(path)}}
	}
	v.send(update)
	return call
}

func (v *view) finishCall(e event.Event, result *event.ToolFinished) {
	key := [2]string{e.Thread, e.CallID}
	call := v.calls[key]
	if call == nil { // it was never run, or a crash cut it off
		call = v.startCall(e, "")
	}
	delete(v.calls, key)
	call.diffs = append(call.diffs, textContent(result.Output))
	v.send(acp.UpdateToolCall(call.id, acp.WithUpdateStatus(status(!result.IsError)), acp.WithUpdateContent(call.diffs)))
}

// kindOf returns the protocol's kind for a tool. A hosted agent's calls are logged under their kinds.
func kindOf(name string) acp.ToolKind {
	for _, tool := range builtin.Tools {
		if tool.Verb != "" && (name == tool.Name || name == tool.Verb) {
			return acp.ToolKind(tool.Verb)
		}
	}
	return acp.ToolKindOther
}

func (v *view) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.cwd, path)
}

// diffs takes both sides from the checkpoint store, so that a command's changes show, and a replay shows the same.
func (v *view) diffs(made *event.Checkpoint) (diffs []acp.ToolCallContent) {
	if v.revisions == nil || !v.replay {
		store := filepath.Join(cmp.Or(v.dir, filepath.Join(statedir.Runs(), string(v.id))), runlog.CheckpointsDir)
		v.revisions, _ = checkpoint.Revisions(store, maxDiffFile)
	}
	var files []checkpoint.Revised
	if v.revisions != nil {
		files, _ = v.revisions(made.ID) // the note below tells of what is missing
	}
	size := 0
	for _, file := range files {
		size += len(file.Before) + len(file.After)
		if size > maxDiffTotal {
			break
		}
		if isText(file.Before) && isText(file.After) {
			diff := acp.ToolDiffContent(v.absolute(file.Path), string(file.After))
			if file.Before != nil {
				diff.Diff.OldText = new(string(file.Before))
			}
			diffs = append(diffs, diff)
		}
	}
	if left := len(made.Changes) - len(diffs); left > 0 {
		diffs = append(diffs, textContent(fmt.Sprintf("Changed files that are shown only in %s: %d", runlog.PatchFile, left)))
	}
	return diffs
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }
