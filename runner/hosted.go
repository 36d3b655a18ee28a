package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/spool"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/statedir"
	"agentrun/tools/workspace"
)

// agentPrefix opens the model's name in the log of a run that someone else's agent worked on.
const agentPrefix = "agent/"

// heldWorkspaceVariable names the workspace that a run has locked for its agent. If that
// agent is agentrun too, it works under this lock, and doesn't wait for it.
const heldWorkspaceVariable = "AGENTRUN_HELD_WORKSPACE"

// Driver runs someone else's agent, for a task with the key agent.
type Driver interface {
	Hire(Assignment) Worker
	// Examine starts the agent without giving it work, and says what it found.
	Examine(context.Context, Assignment) (detail string, err error)
}

// Assignment is what a Driver gets of a run.
type Assignment struct {
	Model, Version string // the agent's name in the log, and agentrun's version
	Workspace      *workspace.Workspace
	Outputs        *spool.Store
	Program        workspace.Server

	Briefing    string // what the agent should know before the prompt
	Mode        string // of its session; empty leaves that to the driver
	Steps       int
	IdleTimeout time.Duration

	Past     []event.Event
	Steering func(take func(message string))
}

// assignment gives the agent a home among the run's private files, which no other command sees.
func (r *run) assignment() (Assignment, error) {
	home, _ := fspath.Real(filepath.Join(statedir.Private(r.id), "agent"))
	if err := os.MkdirAll(home, 0o700); err != nil {
		return Assignment{}, reason.AgentHome.Wrap(fmt.Errorf("make the agent's home folder: %w", err))
	}
	agent := r.Task.Agent
	env := append(checkout.Passed(agent.PassEnv, nil, nil), heldWorkspaceVariable+"="+r.checkout.Root, "HOME="+home,
		"XDG_CONFIG_HOME="+home+"/.config", "XDG_CACHE_HOME="+home+"/.cache",
		"XDG_DATA_HOME="+home+"/.local/share", "XDG_STATE_HOME="+home+"/.local/state")
	return Assignment{
		Model: r.modelID(), Version: r.opts.Version, Workspace: r.checkout.Workspace, Outputs: r.outputs,
		Program:  workspace.Server{Argv: agent.Command, Env: env, Network: agent.Network, Write: []string{home}},
		Briefing: r.agentBriefing(), Mode: agent.Mode, Steps: r.Task.Limits.Steps, IdleTimeout: agent.IdleTimeout.Duration,
		Past: r.past.Events, Steering: func(take func(string)) { inbox.Deliver(r.steered(), take) },
	}, nil
}

func (p *plan) agentBriefing() string {
	parts := []string{
		"You work unattended: nobody can answer a question. A policy decides what you may do, " +
			"and a change that it forbids is undone when your turn ends.\n" + strings.TrimSpace(p.Policy.Describe()),
	}
	if checks := p.visibleChecks(); len(checks) > 0 {
		parts = append(parts, "When you finish, these checks run and must pass:\n$ "+strings.Join(checks, "\n$ "))
	}
	return strings.TrimSpace(strings.Join(append(parts, p.Task.Instructions), "\n\n"))
}

func (r *run) newAgentWorker() (Worker, error) {
	job, err := r.assignment()
	if err != nil {
		return nil, err
	}
	r.past.Events = nil // the worker keeps what it needs
	return r.opts.Driver.Hire(job), nil
}

func (r *run) examineAgent(ctx context.Context) (string, error) {
	job, err := r.assignment()
	if err != nil {
		return "", err
	}
	return r.opts.Driver.Examine(ctx, job)
}
