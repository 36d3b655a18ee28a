package serve

import (
	"context"
	"sync"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/internal/failure"
	"agentrun/runner/task"
)

// session is a conversation. Between prompts it holds nothing open: its run has ended, artifacts and all.
type session struct {
	server    *server
	id        acp.SessionId // also the run's
	cwd, root string        // the workspace as the client spells it, and with links resolved

	open  context.Context // until the client closes the session
	close context.CancelFunc

	// turn is held for the whole of a prompt, and guards the fields below it.
	turn     sync.Mutex
	dir      string // the run folder, once there is one
	prompted bool
	warnings []string        // about what the client asked for
	warned   map[string]bool // the warnings that the client has seen

	mu               sync.Mutex
	model, preferred string
}

// follow keeps the session in step with its log.
func (c *session) follow(e event.Event) {
	switch data := e.Data.(type) {
	case *event.UserMessage:
		c.prompted = true
	case *event.ModelRequest:
		// A request that was already on its way must not undo a newer choice.
		if c.prefer() == "" && !data.Compaction {
			c.setModel(data.Model)
		}
	case *event.Fallback:
		c.setModel(data.To)
	}
}

func (c *session) prompt(request context.Context, blocks []acp.ContentBlock) (acp.PromptResponse, error) {
	text, conversation, err := c.readPrompt(blocks)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	ctx, stop := context.WithCancelCause(c.server.ctx)
	defer stop(nil)
	cancel := func() { stop(reason.Cancelled.End("the client cancelled the prompt")) }
	defer context.AfterFunc(request, cancel)()
	defer context.AfterFunc(c.open, cancel)()

	c.turn.Lock() // the library has cancelled the previous prompt, so this is no long wait
	defer c.turn.Unlock()
	c.mu.Lock()
	c.preferred = c.model
	c.mu.Unlock()
	if c.open.Err() != nil || ctx.Err() != nil || request.Err() != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	}

	outcome, err := c.run(ctx, text, conversation)
	if err != nil {
		return acp.PromptResponse{}, internalError(err.Error(), failure.Result(err).Hint, nil)
	}
	c.dir = outcome.Dir
	c.server.logf("%s: %s", outcome.Result.Status, outcome.Dir)
	return respond(outcome)
}

// run works under the task as it is served now, even if the session began under an older version of it.
func (c *session) run(ctx context.Context, text string, conversation *runner.Conversation) (runner.Outcome, error) {
	conversation.RunID = string(c.id)
	for _, warning := range c.warnings {
		if !c.warned[warning] {
			conversation.Warnings = append(conversation.Warnings, warning)
		}
	}
	view := c.newView(false)
	opts, t := c.server.opts, c.server.task
	opts.Conversation, opts.Prefer = conversation, c.prefer
	opts.Observe = func(e event.Event, _ []byte) {
		c.follow(e)
		view.show(e)
	}
	t.Prompt = text
	if c.dir == "" {
		opts.Workspace = c.root
		return runner.Run(ctx, &t, opts)
	}

	opts.Workspace = ""
	how := runner.Resumption{Adjust: func(stored *task.Task) error {
		if c.prompted {
			t.Prompt = stored.Prompt
		}
		*stored = t
		return nil
	}}
	if c.prompted { // else the run ended before its first prompt, and this one takes its place
		how.Message = text
	}
	return runner.Resume(ctx, c.dir, how, opts)
}

// internalError is the answer to a prompt whose run could not be made, or failed for the provider or the machine.
func internalError(reason, hint string, data any) error {
	if hint != "" {
		reason += " (hint: " + hint + ")"
	}
	return acp.NewRequestError(codeInternal, reason, data)
}

// verdict is the part of result.json that travels with a prompt's answer, since a stop reason says less.
type verdict struct {
	RunDir     string       `json:"run_dir"`
	Status     event.Status `json:"status"`
	ExitCode   int          `json:"exit_code"`
	ReasonCode string       `json:"reason_code"`
	Changed    bool         `json:"changed"`
	Verified   bool         `json:"verified"`
}

func respond(outcome runner.Outcome) (acp.PromptResponse, error) {
	result := outcome.Result
	var meta acp.Meta
	summary := verdict{outcome.Dir, result.Status, result.ExitCode, result.ReasonCode, result.Changed, result.Verified}
	_ = meta.Set("agentrun", summary)
	reason, ok := stopReason(result)
	if !ok {
		return acp.PromptResponse{}, internalError(result.Reason, result.Hint, meta)
	}
	return acp.PromptResponse{StopReason: reason, Meta: meta}, nil
}

// stopReason has none for a failure of the provider or the machine: that is an error.
func stopReason(result event.Result) (acp.StopReason, bool) {
	switch result.Status {
	case event.Succeeded, event.Skipped, event.Failed, event.Denied:
		return acp.StopReasonEndTurn, true
	case event.Refused:
		return acp.StopReasonRefusal, true
	case event.Cancelled:
		return acp.StopReasonCancelled, true
	case event.Limit:
		switch result.ReasonCode {
		case reason.MaxTokens.Code, reason.MaxCost.Code, reason.ContextExhausted.Code:
			return acp.StopReasonMaxTokens, true
		}
		return acp.StopReasonMaxTurnRequests, true
	default:
		return "", false
	}
}
