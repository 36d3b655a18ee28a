package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// Finding is one thing that Examine tried.
type Finding struct {
	Subject string
	Detail  string
	Fix     string
	Failure *event.Ending // how a run would end; nil if the thing works
}

// Examine tries what a run of the task depends on: its sandbox, each model
// with one tiny request, and its servers. Its errors are as Run's.
func Examine(ctx context.Context, t *task.Task, opts Options) ([]Finding, error) {
	p, err := newPlan(t, opts)
	if err != nil {
		return nil, err
	}
	ctx = diag.With(ctx, opts.Debug, p.Mask, "")
	id := runlog.NewID()
	defer statedir.CleanUp(id) //nolint:errcheck // it holds only the task's variables
	observed, err := checkout.Observe(ctx, checkout.Spec{Rules: p.Rules, RunID: id})
	if err != nil {
		return nil, err
	}
	defer observed.Close()
	r := &run{plan: p, opts: opts, id: id, checkout: observed, outputs: observed.Outputs()}
	defer r.cleanUp()

	var findings []Finding
	note := func(subject, detail string, err error) {
		finding := Finding{Subject: subject, Detail: detail}
		if err != nil {
			finding.Failure = reason.DoctorFailed.Wrap(err)
			finding.Detail, finding.Fix = r.outputs.Clean(finding.Failure.Reason), finding.Failure.Hint
		}
		findings = append(findings, finding)
	}
	err = observed.Confine(ctx, id)
	if err != nil {
		note("sandbox", "", err)
	} else {
		note("sandbox", r.checkout.SandboxReport().Backend, nil)
	}
	ready := err == nil

	models := slices.Concat(p.models, p.ladder)
	if p.summarizer != nil {
		models = append(models, p.summarizer)
	}
	for _, m := range models {
		if strings.HasPrefix(m.ID, "script/") {
			note("model "+m.ID, "scripted replies; no request made", nil)
			continue
		}
		detail, err := tryModel(ctx, m)
		note("model "+m.ID, detail, err)
		for _, warning := range p.warnings {
			if rest, ok := strings.CutPrefix(warning, m.ID+" "); ok {
				findings[len(findings)-1].Detail += "; it " + rest
			}
		}
	}
	if ready && t.Agent != nil {
		detail, err := r.examineAgent(ctx)
		note(p.modelID(), detail, err)
	}
	if ready && len(t.MCP) > 0 {
		detail := ""
		clients, err := r.mcpServers(ctx)
		if err == nil {
			detail = fmt.Sprintf("all start; the policy allows %d of their tools", len(clients.Tools(ctx)))
		}
		note("MCP servers", detail, err)
	}
	if ready && len(t.LSP) > 0 {
		note("language servers", "all start in the sandbox", r.languageServers().Check(ctx))
	}
	return findings, nil
}

// tryModel asks for one call of a tool that does nothing.
func tryModel(ctx context.Context, m *model.Model) (string, error) {
	began := time.Now()
	reply, err := m.Client.Stream(ctx, model.Request{
		System:   "You are testing a connection.",
		Messages: []model.Message{{Role: model.User, Text: `Call the tool ping with the word "hello". Write nothing else.`}},
		Tools: []event.ToolSpec{{Name: "ping", Description: "Sends a word.",
			Schema: json.RawMessage(`{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`)}},
		CacheKey: "doctor", Step: 1,
	}, func(model.Chunk) {})
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return "", &event.Ending{
			Status: event.ProviderError, Code: string(failure.Class), Reason: failure.Message, Hint: failure.Hint,
		}
	} else if err != nil {
		return "", err
	}
	if len(reply.Calls) == 0 {
		return "", reason.NoToolCalls.End("it answers, but made no tool call when asked for one").
			WithHint("use a model that calls tools, or for a small one set model.tool_calls: schema; " +
				"vLLM needs --enable-auto-tool-choice, and llama-server --jinja")
	}
	detail := "streams and calls tools"
	if m.Access != nil {
		detail += "; " + m.Access.Describe(ctx)
	}
	if reply.Usage.Tokens() == 0 {
		detail += "; reports no usage, so tokens will be estimated"
	}
	if m.ContextWindow == 0 {
		detail += "; context window unknown"
	}
	if m.Price == nil {
		detail += "; price unknown"
	}
	return fmt.Sprintf("%s (%s)", detail, time.Since(began).Round(time.Millisecond)), nil
}
