package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/tools"
)

// toolbox is the tools of one request.
type toolbox struct {
	offered  []tools.Tool
	withheld func(name string) (tools.Tool, bool)
}

func (t *thread) toolbox(ctx context.Context) toolbox {
	cfg := t.agent.cfg
	box := toolbox{offered: slices.Clone(cfg.Tools(ctx)), withheld: cfg.Withheld}
	if t.readOnly {
		box.offered = slices.DeleteFunc(box.offered, func(tool tools.Tool) bool { return tool.Access == tools.Changes })
	}
	if t.own == nil {
		t.own = t.controlTools()
	}
	box.offered = append(box.offered, t.own...)
	return box
}

func (b toolbox) specs() []event.ToolSpec {
	specs := make([]event.ToolSpec, len(b.offered))
	for i, tool := range b.offered {
		specs[i] = tool.Spec
	}
	return specs
}

// find always returns a tool. For an unknown name, it is one that lists the real ones.
func (b toolbox) find(name string) tools.Tool {
	var names []string
	for _, tool := range b.offered {
		if tool.Spec.Name == name {
			return tool
		}
		names = append(names, tool.Spec.Name)
	}
	if b.withheld != nil {
		if tool, ok := b.withheld(name); ok {
			return tool
		}
	}
	return tools.Tool{Access: tools.Reads, Run: func(context.Context, string) (tools.Result, error) {
		return tools.Result{IsError: true, Text: fmt.Sprintf("There is no tool named %q. The tools are: %s.",
			name, strings.Join(names, ", "))}, nil
	}}
}

func (b toolbox) access(call event.ToolCall) tools.Access {
	var spawn spawnInput
	if call.Name == spawnAgentName && json.Unmarshal([]byte(call.Arguments), &spawn) == nil && spawn.ReadOnly {
		return tools.Asks
	}
	return b.find(call.Name).Access
}
