// Package drive is the protocol's client: it makes a runner.Worker of someone else's agent.
//
// The agent's process lives for one turn. So nothing of it runs during the
// checks, and all that it writes until it exits is judged as one action.
package drive

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/tools/workspace"
)

// Driver implements runner.Driver.
type Driver struct{}

// Hire starts nothing yet.
func (Driver) Hire(job runner.Assignment) runner.Worker {
	w := &worker{job: job, log: &transcript{job: job}}
	for _, e := range job.Past {
		w.log.apply(e)
	}
	w.job.Past, w.log.job.Past = nil, nil
	return w
}

// Examine opens a session, on a workspace that the agent can't change.
func (Driver) Examine(ctx context.Context, job runner.Assignment) (string, error) {
	began := time.Now()
	job.Program.ReadOnly = true
	process, err := job.Workspace.Serve(ctx, job.Program)
	if err != nil {
		return "", notStarted(ctx, job, err)
	}
	defer process.Stop()
	l := connect(ctx, process, nil, &transcript{job: job})
	defer func() { _ = l.hangUp(0) }()
	agent, err := l.initialize()
	if err != nil {
		return "", err
	}
	if _, err := l.newSession(); err != nil {
		return "", err
	}
	name := "it"
	if info := agent.AgentInfo; info != nil {
		name = job.Outputs.Clean(strings.TrimSpace(info.Name + " " + info.Version))
	}
	took := time.Since(began).Round(time.Millisecond)
	return fmt.Sprintf("%s starts in the sandbox and opens a session; no prompt sent (%s)", name, took), nil
}

func notStarted(ctx context.Context, job runner.Assignment, err error) error {
	if _, named := errors.AsType[*event.Ending](err); named || ctx.Err() != nil {
		return err
	}
	if errors.Is(err, exec.ErrNotFound) {
		return reason.AgentMissing.End("the agent's program %s was not found", job.Program.Argv[0]).
			WithHint("install it, or give its full path in agent.command")
	}
	return reason.AgentNotStarted.End("start the agent: %v", err)
}

type worker struct {
	job     runner.Assignment
	log     *transcript
	session acp.SessionId // of the turn before, in this part of the run
	notes   []string      // what was refused or put back, for the next turn
}

// Recover answers the calls that a crash left open.
func (w *worker) Recover(ctx context.Context, effects string) error {
	for _, c := range slices.Clone(w.log.open) {
		w.log.record(event.WithCall(ctx, c.ID, c.Name), &event.ToolFinished{Output: interrupted, IsError: true})
	}
	if note := strings.TrimSpace(effects); note != "" {
		w.notes = append(w.notes, note)
	}
	return nil
}

func (w *worker) Say(ctx context.Context, message event.UserMessage) {
	if message.Kind == event.Repair || message.Kind == event.Reminder {
		message.Text = strings.Replace(message.Text, ", or call give_up.", ".", 1) // it has no such tool
	}
	w.log.say(ctx, message)
}

// Turn goes on for as long as there is something that the agent has not answered.
func (w *worker) Turn(ctx context.Context) (string, error) {
	for {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		w.job.Steering(func(text string) { w.Say(ctx, event.UserMessage{Kind: event.Steer, Text: text}) })
		if len(w.log.unanswered) == 0 {
			return w.log.answer, nil
		}
		if len(w.notes) > 0 {
			w.Say(ctx, event.UserMessage{Kind: event.Notice, Text: "In your last turn:\n" + strings.Join(w.notes, "\n")})
		}
		if err := w.log.beginTurn(ctx); err != nil {
			return "", err
		}
		if err := w.runProcess(ctx); err != nil {
			return "", err
		}
	}
}

// runProcess starts the agent, prompts it, and waits for the end of its turn.
func (w *worker) runProcess(ctx context.Context) error {
	converse := func(visit *workspace.Visit, process *workspace.Process) error {
		l := connect(ctx, process, visit, w.log)
		reply, err := w.prompt(l)
		// An agent that has done well gets time to save its session.
		grace := 3 * time.Second
		if err != nil {
			grace = 0
		}
		failure := l.hangUp(grace)
		w.notes = l.refusals
		w.log.meter.addTokens(reply.Usage)
		stop := reply.StopReason
		if stop == acp.StopReasonCancelled && len(w.notes) > 0 {
			stop = acp.StopReasonEndTurn // some agents take a refusal for the end of their turn
		}
		words := w.log.endTurn(ctx, stop)
		return cmp.Or(err, failure, ending(stop, words))
	}
	effects, err := w.job.Workspace.Host(event.WithCall(ctx, "", "agent"), w.job.Program, converse)
	w.notes = append(w.notes, effects.Notes...)
	if err != nil {
		return notStarted(ctx, w.job, err)
	}
	return nil
}

// prompt gives the agent what it has not answered, in its earlier session if it can load that.
func (w *worker) prompt(l *link) (reply acp.PromptResponse, err error) {
	agent, err := l.initialize()
	if err != nil {
		return reply, err
	}
	var parts []string
	if w.session == "" || !l.reopenSession(agent.AgentCapabilities, w.session) {
		w.session, err = l.newSession()
		if err != nil {
			return reply, err
		}
		w.log.meter.sessionCost = nil
		parts = append(parts, w.job.Outputs.Clean(w.job.Briefing), w.log.recap())
	}
	var images []acp.ContentBlock
	for _, message := range w.log.unanswered {
		parts = append(parts, message.Text, message.Attached)
		for _, image := range message.Images {
			images = append(images, acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType))
		}
	}
	if len(images) > 0 && !agent.AgentCapabilities.PromptCapabilities.Image {
		return reply, reason.AgentNoImages.End("the prompt has an image, and the agent takes none").
			WithHint("take the image out of context")
	}
	l.listening.Store(true)
	return call[acp.PromptResponse](l, acp.AgentMethodSessionPrompt, acp.PromptRequest{
		SessionId: w.session, Prompt: append([]acp.ContentBlock{acp.TextBlock(paragraphs(parts...))}, images...),
	})
}

// ending names a turn that the agent ended without finishing.
func ending(stop acp.StopReason, words string) error {
	switch stop {
	case acp.StopReasonEndTurn:
		return nil
	case acp.StopReasonRefusal:
		return reason.Refusal.End("the agent refused: %s", cmp.Or(clip(words, 500), "it gave no reason"))
	case acp.StopReasonMaxTokens, acp.StopReasonMaxTurnRequests:
		return reason.AgentLimit.End("the agent stopped at a limit of its own (%s)", stop).
			WithHint("raise it in the agent's settings, or resume the run")
	case acp.StopReasonCancelled:
		return reason.AgentError.End("the agent cancelled its turn, though nobody asked it to")
	}
	return protocolError("its turn ended with the unknown stop reason %q", string(stop))
}

func protocolError(format string, args ...any) *event.Ending {
	return reason.AgentProtocol.End("the agent breaks the protocol: "+format, args...).
		WithHint("agent.command must speak ACP on stdout, which most agents do only with a flag such as acp or --acp")
}

// paragraphs joins the parts that aren't empty.
func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// clip shortens text. Mask it first, since half of a secret would not be recognised.
func clip(text string, size int) string { return excerpt.Head(strings.TrimSpace(text), size) }
