package drive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
	"agentrun/runner/acp/internal/lines"
)

const (
	codeInternal = -32603
	codeNotFound = -32002
)

// handle answers the agent's requests. They work under the run's context, and not the library's.
func (l *link) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if l.visit == nil || !l.enter() {
		return nil, acp.NewRequestCancelled(nil)
	}
	defer l.busy.Done()
	defer l.touch()
	switch method {
	case acp.ClientMethodSessionRequestPermission:
		return answer(l, "", params, l.requestPermission)
	case acp.ClientMethodFsReadTextFile:
		return answer(l, method, params, l.readFile)
	case acp.ClientMethodFsWriteTextFile:
		return answer(l, method, params, l.writeFile)
	case acp.ClientMethodTerminalCreate:
		return answer(l, method, params, l.createTerminal)
	case acp.ClientMethodTerminalOutput, acp.ClientMethodTerminalWaitForExit,
		acp.ClientMethodTerminalKill, acp.ClientMethodTerminalRelease:
		return answer(l, method, params, func(_ context.Context, request terminalRequest) (any, error) {
			return l.useTerminal(method, request.ID)
		})
	}
	return nil, acp.NewMethodNotFound(method)
}

// answer decodes a request and serves it. Its events are logged under the name phase.
func answer[Request, Reply any](
	l *link, phase string, params json.RawMessage, serve func(context.Context, Request) (Reply, error),
) (any, *acp.RequestError) {
	var request Request
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	reply, err := serve(event.WithCall(l.ctx, "", phase), request)
	if err == nil {
		return reply, nil
	}
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		l.fail(ending)
	}
	code := codeInternal
	if errors.Is(err, fs.ErrNotExist) {
		code = codeNotFound
	}
	return nil, acp.NewRequestError(code, l.log.clean(err.Error()), nil)
}

func (l *link) readFile(ctx context.Context, request acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	var reply acp.ReadTextFileResponse
	file, err := l.job.Workspace.Open(ctx, request.Path)
	if errors.Is(err, fs.ErrNotExist) && l.missingIsEmpty.Load() {
		return reply, nil
	} else if err != nil {
		return reply, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, lines.Max+1))
	switch {
	case err != nil:
		return reply, err
	case len(data) > lines.Max:
		return reply, fmt.Errorf("%s is larger than %d MiB", file.Path, lines.Max>>20)
	case !utf8.Valid(data): // it would come back changed
		return reply, fmt.Errorf("%s is not UTF-8 text", file.Path)
	}
	all := strings.SplitAfter(l.log.clean(string(data)), "\n")
	if request.Line != nil {
		all = all[min(max(*request.Line, 1)-1, int64(len(all))):]
	}
	if request.Limit != nil {
		all = all[:min(max(*request.Limit, 0), int64(len(all)))]
	}
	return acp.ReadTextFileResponse{Content: strings.Join(all, "")}, nil
}

func (l *link) writeFile(ctx context.Context, request acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error) {
	return acp.WriteTextFileResponse{}, l.visit.Write(ctx, request.Path, []byte(request.Content))
}
