package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/tools"
)

// The tools that act on a thread and not on the workspace. The history
// recognises the first two by name, and ends the turn.
const (
	giveUpName       = "give_up"
	submitResultName = "submit_result"
	spawnAgentName   = "spawn_agent"
)

func (t *thread) controlTools() []tools.Tool {
	var own []tools.Tool
	if cfg := t.agent.cfg; t.label == "" {
		if cfg.Subagents {
			own = append(own, t.agent.spawnAgent())
		}
		if cfg.OutputSchema != nil {
			own = append(own, submitResult(cfg.OutputSchema))
		}
	}
	return append(own, giveUp())
}

type giveUpInput struct {
	Reason string `json:"reason" jsonschema:"What stands in the way"`
}

func giveUp() tools.Tool {
	const description = "Stop and report failure. Only for a task that cannot be done; never after finishing it."
	return tools.New(giveUpName, description, tools.Changes,
		func(context.Context, giveUpInput) (tools.Result, error) { return tools.Result{Text: "Noted."}, nil })
}

func submitResult(schema json.RawMessage) tools.Tool {
	schema, wrapped := asObject(schema)
	const description = "Hand in the task's result, which ends your work. Call it last."
	spec := event.ToolSpec{Name: submitResultName, Description: description, Schema: schema}
	return tools.FromSchema(spec, tools.Changes, func(ctx context.Context, value json.RawMessage) (tools.Result, error) {
		if wrapped {
			var outer struct {
				Result json.RawMessage `json:"result"`
			}
			if err := json.Unmarshal(value, &outer); err != nil {
				return tools.Result{}, err
			}
			value = outer.Result
		}
		event.Emit(ctx, &event.Output{Value: value})
		return tools.Result{Text: "Accepted."}, nil
	})
}

// asObject puts the schema of any other result inside an object's, which a tool's input must be.
func asObject(schema json.RawMessage) (_ json.RawMessage, wrapped bool) {
	var inner map[string]json.RawMessage
	if json.Unmarshal(schema, &inner) != nil || string(inner["type"]) == `"object"` {
		return schema, false
	}
	hoisted := []string{"$schema"}
	if inner["$id"] == nil { // then its references start from the outer root
		hoisted = append(hoisted, "$defs", "definitions")
		pointer := regexp.MustCompile(`"\$ref"\s*:\s*"#("|/[^/"]*)`)
		_ = json.Unmarshal(pointer.ReplaceAllFunc(schema, func(ref []byte) []byte {
			if bytes.HasSuffix(ref, []byte("#/$defs")) || bytes.HasSuffix(ref, []byte("#/definitions")) {
				return ref
			}
			return bytes.Replace(ref, []byte("#"), []byte("#/properties/result"), 1)
		}), &inner)
	}
	outer := map[string]json.RawMessage{"type": json.RawMessage(`"object"`), "required": json.RawMessage(`["result"]`)}
	for _, key := range hoisted {
		if value, ok := inner[key]; ok {
			outer[key] = value
			delete(inner, key)
		}
	}
	outer["properties"], _ = json.Marshal(map[string]map[string]json.RawMessage{"result": inner})
	schema, _ = json.Marshal(outer)
	return schema, true
}

type spawnInput struct {
	Label    string `json:"label" jsonschema:"A short name for the job"`
	Message  string `json:"message" jsonschema:"The whole job: the subagent sees nothing else"`
	ReadOnly bool   `json:"read_only,omitempty" jsonschema:"True if it only needs to read. Several of these run in parallel"`
}

func (a *Agent) spawnAgent() tools.Tool {
	const description = "Give a self-contained job to a subagent with a fresh context, and get its final answer."
	return tools.New(spawnAgentName, description, tools.Changes, a.runSubagent)
}

func (a *Agent) runSubagent(ctx context.Context, in spawnInput) (tools.Result, error) {
	if strings.TrimSpace(in.Message) == "" {
		return tools.Result{}, errors.New("message is empty: describe the job in full")
	}
	sub := &thread{agent: a, label: a.uniqueLabel(in.Label), readOnly: in.ReadOnly}
	ctx = event.WithThread(ctx, sub.label)
	sub.say(ctx, event.UserMessage{Kind: event.Prompt, Text: in.Message})
	answer, err := sub.turn(ctx)
	// These end the subagent alone. Its parent may know another way.
	ownFault := []string{reason.Stuck.Code, reason.ContextExhausted.Code}
	ending, ok := errors.AsType[*event.Ending](err)
	if ok && (ending.Status == event.Failed || slices.Contains(ownFault, ending.Code)) {
		return tools.Result{IsError: true, Text: "The subagent failed: " + ending.Reason}, nil
	}
	return tools.Result{Text: answer}, err
}

func (a *Agent) uniqueLabel(wanted string) string {
	wanted = cmp.Or(strings.Join(strings.Fields(strings.ToValidUTF8(wanted[:min(len(wanted), 60)], "")), " "), "subagent")
	a.mu.Lock()
	defer a.mu.Unlock()
	label := wanted
	for n := 2; a.labels[label]; n++ {
		label = fmt.Sprintf("%s-%d", wanted, n)
	}
	a.labels[label] = true
	return label
}
