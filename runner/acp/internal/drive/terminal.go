package drive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"mvdan.cc/sh/v3/syntax"

	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/secret"
	"agentrun/tools/workspace"
)

const (
	maxTerminals      = 64 // that the agent has not released
	maxTerminalOutput = 1 << 20
	killedCode        = 137
)

// terminal is a command that runs for the agent. It keeps the end of its output, masked.
type terminal struct {
	kill   context.CancelFunc
	done   chan struct{}
	exit   acp.TerminalExitStatus // once done
	output excerpt.Tail
}

// snapshot returns the output so far, and the exit status if there is one.
func (t *terminal) snapshot() (reply acp.TerminalOutputResponse) {
	select {
	case <-t.done:
		reply.ExitStatus = &t.exit
	default:
	}
	reply.Output, reply.Truncated = t.output.Text()
	return reply
}

// commandLine puts the request's variables into the line, so that the policy judges them too.
// It leaves out those that hold a secret: the agent's key is not for its commands.
func commandLine(mask *secret.Masker, request acp.CreateTerminalRequest) (string, error) {
	var line strings.Builder
	for _, variable := range request.Env {
		if !syntax.ValidName(variable.Name) {
			return "", fmt.Errorf("%q is not the name of a variable", variable.Name)
		}
		if mask.String(variable.Value) == variable.Value {
			line.WriteString(variable.Name + "=" + quoted(variable.Value) + " ")
		}
	}
	switch assignments := line.String(); {
	case strings.TrimSpace(request.Command) == "":
		return "", errors.New("the command is empty")
	case len(request.Args) > 0:
		return assignments + quoted(append([]string{request.Command}, request.Args...)...), nil
	case assignments != "" && strings.ContainsAny(request.Command, ";&|\n(){}$`"):
		return assignments + quoted("bash", "-c", request.Command), nil
	default: // without arguments, agents send a whole line
		return assignments + request.Command, nil
	}
}

func (l *link) createTerminal(ctx context.Context, request acp.CreateTerminalRequest) (reply any, err error) {
	mask := l.job.Workspace.Masker()
	line, err := commandLine(mask, request)
	if err != nil {
		return reply, err
	}
	cmd := workspace.Command{Line: mask.String(line)} // a line with a mask in it is denied
	if request.Cwd != nil {
		cmd.Dir = *request.Cwd
	}
	t := &terminal{done: make(chan struct{}), output: excerpt.Tail{Limit: maxTerminalOutput}}
	if limit := request.OutputByteLimit; limit != nil {
		t.output.Limit = int(min(max(*limit, 0), maxTerminalOutput))
	}
	output := mask.Writer(&t.output)
	run, err := l.visit.Shell(ctx, cmd, output)
	if err != nil {
		return reply, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.terminals) == maxTerminals {
		return reply, fmt.Errorf("%d terminals are open: release one first", maxTerminals)
	}
	id := rand.Text()
	l.terminals[id] = t
	ctx, t.kill = context.WithCancel(ctx)
	l.busy.Go(func() {
		defer close(t.done)
		defer t.kill()
		began := time.Now()
		outcome, err := run(ctx)
		if ending, ok := errors.AsType[*event.Ending](err); ok {
			l.fail(ending)
		}
		if err != nil {
			outcome.ExitCode, t.exit.Signal = killedCode, new("SIGKILL")
		} else {
			t.exit.ExitCode = new(int64(outcome.ExitCode))
		}
		if outcome.TimedOut {
			_, _ = fmt.Fprintf(output, "\n[killed: no end after %s]", outcome.Timeout)
		}
		for _, note := range outcome.Notes {
			_, _ = fmt.Fprint(output, "\n", note)
		}
		_ = output.Close()
		event.Emit(ctx, &event.Command{
			Name: cmd.Line, Command: cmd.Line, ExitCode: outcome.ExitCode, Output: outcome.Text(),
			DurationMS: time.Since(began).Milliseconds(),
		})
	})
	return acp.CreateTerminalResponse{TerminalId: acp.TerminalId(id)}, nil
}

// terminalRequest is any request about an open terminal.
type terminalRequest struct {
	ID string `json:"terminalId"`
}

// useTerminal answers such a request.
func (l *link) useTerminal(method, id string) (any, error) {
	l.mu.Lock()
	t := l.terminals[id]
	l.mu.Unlock()
	switch {
	case t == nil:
		return nil, fmt.Errorf("there is no terminal %q", id)
	case method == acp.ClientMethodTerminalOutput:
		return t.snapshot(), nil
	case method == acp.ClientMethodTerminalWaitForExit:
		l.waiting.Add(1) // this stops the idle clock: limits.command_time bounds the wait
		defer l.waiting.Add(-1)
		<-t.done
		l.touch()
		return t.exit, nil
	}
	t.kill()
	<-t.done
	if method == acp.ClientMethodTerminalRelease { // only now, so that maxTerminals bounds what is running
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.terminals, id)
	}
	return struct{}{}, nil
}
