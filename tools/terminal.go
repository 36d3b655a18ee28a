package tools

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"agentrun/tools/workspace"
)

type terminalInput struct {
	Command        string `json:"command"`
	Dir            string `json:"cd,omitempty" jsonschema:"Folder to run in; default the root"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty"`
}

// Terminal returns the tool terminal.
func Terminal(w *workspace.Workspace) Tool {
	const description = "Run a shell command; get its output and exit status. " +
		"Each call is a new shell with no input. Background processes end with it."
	return New("terminal", description, Changes, func(ctx context.Context, in terminalInput) (Result, error) {
		if strings.TrimSpace(in.Command) == "" {
			return Result{}, errors.New(`command is empty. A right call is {"command": "git status"}`)
		}
		if in.TimeoutSeconds < 0 {
			return Result{}, errors.New("timeout_seconds can't be negative. Leave it out for the longest time allowed")
		}
		timeout := time.Duration(min(in.TimeoutSeconds, math.MaxInt32)) * time.Second
		outcome, err := w.Shell(ctx, workspace.Command{Line: in.Command, Dir: in.Dir, Timeout: timeout})
		if err != nil {
			return Result{}, err
		}
		return Result{Text: outcome.Text(), IsError: outcome.ExitCode != 0, OutputFile: outcome.OutputFile}, nil
	})
}
