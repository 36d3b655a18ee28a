package drive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"
	"mvdan.cc/sh/v3/syntax"

	"agentrun/internal/event"
	"agentrun/internal/lazy"
	"agentrun/policy"
	"agentrun/tools/workspace"
)

// The denials that the policy never got to judge.
const (
	unclearRule = "builtin: unclear request"
	alwaysRule  = "builtin: no standing permission"
)

// details is what a call acts on. The protocol leaves a tool's input to each
// agent, so these come from the names that agents commonly use.
type details struct {
	command, dir string
	paths, urls  []string
}

func (c *toolCall) details() (d details) {
	var input map[string]json.RawMessage
	_ = json.Unmarshal(c.input, &input) // without it, the call is unclear
	texts := func(keys ...string) (found []string) {
		for _, key := range keys {
			var text string
			if json.Unmarshal(input[key], &text) == nil && text != "" {
				found = append(found, text)
			}
		}
		return found
	}
	d.command, d.urls = cmp.Or(texts("command", "cmd")...), texts("url")
	d.dir = cmp.Or(texts("cwd", "workdir", "cd", "dir_path", "directory")...)
	var argv, args []string
	if json.Unmarshal(input["command"], &argv) == nil && len(argv) > 0 {
		d.command = quoted(argv...)
	}
	if json.Unmarshal(input["args"], &args) == nil && len(args) > 0 && d.command != "" {
		d.command += " " + quoted(args...)
	}
	if input == nil {
		c.readTitle(&d)
	}

	for _, location := range c.locations {
		d.paths = append(d.paths, location.Path)
	}
	for _, item := range c.content {
		if item.Diff != nil {
			d.paths = append(d.paths, item.Diff.Path)
		}
	}
	d.paths = append(d.paths, texts("path", "file_path", "filePath", "filepath", "source", "destination")...)
	return d
}

// folderRemark is how Gemini CLI says where a command runs.
var folderRemark = lazy.Regexp(`^\[(?:in|current working directory) (.*?)\](?: [(\[]|$)`)

// readTitle is for an agent that sends no input, and has its command or URLs only in the title.
func (c *toolCall) readTitle(d *details) {
	if strings.HasSuffix(c.title, "…") || strings.HasSuffix(c.title, `..."`) {
		return // it is cut, and the rest might be denied
	}
	switch c.kind {
	case acp.ToolKindExecute:
		for _, item := range c.content {
			if item.Content == nil || item.Content.Content.Text == nil {
				continue
			}
			if match := folderRemark().FindStringSubmatch(item.Content.Content.Text.Text); match != nil {
				d.command, d.dir = c.title, match[1]
				return
			}
		}
		if readsAsCommand(c.title) {
			d.command = c.title
		}
	case acp.ToolKindFetch:
		for word := range strings.FieldsSeq(c.title) {
			if strings.Contains(word, "://") {
				d.urls = append(d.urls, strings.Trim(word, `"`))
			}
		}
	}
}

// toolWords make up the titles that name a tool or describe its work, such as "run_shell_command" or "running tests".
var toolWords = strings.Fields("run running execute executing shell terminal")

// readsAsCommand is false for a title such as "Run the tests" or "bash", which no deny rule would match.
func readsAsCommand(title string) bool {
	first, _ := utf8.DecodeRuneInString(title)
	if !unicode.IsLower(first) {
		return first == '.' || first == '/'
	}
	program, _, hasArguments := strings.Cut(title, " ")
	if !hasArguments && slices.Contains([]string{"bash", "sh", "exec", "command", "exec_command"}, program) {
		return false
	}
	isToolWord := func(word string) bool { return slices.Contains(toolWords, word) }
	return !slices.ContainsFunc(strings.Split(strings.TrimSuffix(program, ":"), "_"), isToolWord)
}

// quoted makes a command line of words that no shell may read into.
func quoted(words ...string) string {
	var line []string
	for _, word := range words {
		text, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil { // it holds a control character
			text = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line = append(line, text)
	}
	return strings.Join(line, " ")
}

// policyKind returns the section of the policy that judges the call.
func (c *toolCall) policyKind() policy.Kind {
	switch c.kind {
	case acp.ToolKindRead, acp.ToolKindSearch:
		return policy.Read
	case acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove:
		return policy.Write
	case acp.ToolKindFetch:
		return policy.Fetch
	case acp.ToolKindExecute:
		return policy.Terminal
	}
	return policy.MCP
}

// actions returns what the policy must allow for the call to go ahead.
func (c *toolCall) actions(ws *workspace.Workspace) ([]policy.Action, error) {
	if c.kind == acp.ToolKindThink {
		return nil, nil
	}
	d := c.details()
	switch kind := c.policyKind(); kind {
	case policy.Read, policy.Write:
		if c.kind == acp.ToolKindSearch && len(d.paths) == 0 {
			d.paths = []string{"."}
		}
		return pathActions(ws, kind, d.paths)
	case policy.Fetch:
		if len(d.urls) == 0 {
			return nil, errors.New("it names no URL")
		}
		var actions []policy.Action
		for _, url := range d.urls {
			actions = append(actions, policy.Action{Kind: policy.Fetch, URL: url})
		}
		return actions, nil
	case policy.Terminal:
		if d.command == "" {
			return nil, errors.New("it names no command")
		}
		if !filepath.IsAbs(d.dir) {
			d.dir = filepath.Join(ws.Root(), d.dir)
		}
		return []policy.Action{ws.CommandAction(d.command, d.dir)}, nil
	}
	return []policy.Action{{Kind: policy.MCP, Tool: "agent:" + cmp.Or(c.name, c.title, string(c.kind))}}, nil
}

func pathActions(ws *workspace.Workspace, kind policy.Kind, paths []string) ([]policy.Action, error) {
	if len(paths) == 0 {
		return nil, errors.New("it names no file")
	}
	var actions []policy.Action
	for _, path := range paths {
		action, err := ws.PathAction(kind, path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(actions, func(a policy.Action) bool { return a.Path.Name == action.Path.Name }) {
			actions = append(actions, action)
		}
	}
	return actions, nil
}

// asked logs the call that a permission request is about, and returns it as it now stands.
func (t *transcript) asked(ctx context.Context, update acp.ToolCallUpdate) (context.Context, toolCall, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, err := t.mergeCall(update, true)
	if err != nil {
		return ctx, toolCall{}, err
	}
	c.asked = true
	return t.start(ctx, c), *c, nil
}

// requestPermission answers for this one time only: after an "always", the agent would stop asking.
func (l *link) requestPermission(ctx context.Context, request acp.RequestPermissionRequest) (any, error) {
	ctx, c, err := l.log.asked(ctx, request.ToolCall)
	if err != nil {
		return nil, err
	}
	option := func(kind acp.PermissionOptionKind) (acp.RequestPermissionOutcome, bool) {
		i := slices.IndexFunc(request.Options, func(o acp.PermissionOption) bool { return o.Kind == kind })
		if i < 0 {
			return acp.NewRequestPermissionOutcomeCancelled(), false
		}
		return acp.NewRequestPermissionOutcomeSelected(request.Options[i].OptionId), true
	}
	outcome, once := option(acp.PermissionOptionKindAllowOnce)
	if err := l.permit(ctx, &c, once); err != nil {
		l.refused(err)
		outcome, _ = option(acp.PermissionOptionKindRejectOnce)
	}
	return acp.RequestPermissionResponse{Outcome: outcome}, nil
}

// permit asks the policy, and logs its answer. once says that the agent offers to go ahead just this once.
func (l *link) permit(ctx context.Context, c *toolCall, once bool) error {
	deny := func(rule string, why error) error {
		subject := clip(l.log.clean(cmp.Or(c.title, c.logged.Name)), 200)
		event.Emit(ctx, &event.Permission{Kind: string(c.policyKind()), Subject: subject, Rule: rule})
		return fmt.Errorf("%s was denied by %s: %w", subject, rule, why)
	}
	actions, err := c.actions(l.job.Workspace)
	if err != nil {
		return deny(unclearRule, err)
	}
	if !once {
		return deny(alwaysRule, errors.New("it could not be allowed just once"))
	}
	for _, action := range actions {
		if _, err := l.job.Workspace.Permit(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

// refused keeps a denial for the next turn, since the answer to a permission request can't say why.
func (l *link) refused(why error) {
	const most = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	if text := clip(l.log.clean(why.Error()), 1000); len(l.refusals) < most && !slices.Contains(l.refusals, text) {
		l.refusals = append(l.refusals, text)
	}
}
