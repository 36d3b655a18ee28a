package report

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/plainjson"
	"agentrun/runner/runlog"
)

// The Agent Trajectory Interchange Format. Its validators reject unknown keys,
// so whatever is agentrun's own goes under extra.
type (
	atifTrajectory struct {
		SchemaVersion string           `json:"schema_version"`
		SessionID     string           `json:"session_id"`
		TrajectoryID  string           `json:"trajectory_id,omitempty"`
		Agent         atifAgent        `json:"agent"`
		Steps         []atifStep       `json:"steps"`
		FinalMetrics  atifTotals       `json:"final_metrics"`
		Subagents     []atifTrajectory `json:"subagent_trajectories,omitempty"`
		Extra         struct {
			Result   *event.Result `json:"result,omitempty"`
			Scripted bool          `json:"scripted,omitempty"`
		} `json:"extra,omitzero"`
	}
	atifAgent struct {
		Name    string     `json:"name"`
		Version string     `json:"version"`
		Model   string     `json:"model_name,omitempty"`
		Tools   []atifTool `json:"tool_definitions,omitempty"`
	}
	atifTool struct {
		Type     string       `json:"type"`
		Function atifFunction `json:"function"`
	}
	atifFunction struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"parameters"`
	}
	atifStep struct {
		ID          int        `json:"step_id"`
		Time        time.Time  `json:"timestamp,omitzero"`
		Source      string     `json:"source"`
		Model       string     `json:"model_name,omitempty"`
		Message     string     `json:"message"`
		Reasoning   string     `json:"reasoning_content,omitempty"`
		Calls       []atifCall `json:"tool_calls,omitempty"`
		Observation struct {
			Results []atifResult `json:"results"`
		} `json:"observation,omitzero"`
		Metrics *atifMetrics `json:"metrics,omitempty"`
		Extra   struct {
			Kind      string `json:"kind,omitempty"`
			Estimated bool   `json:"usage_estimated,omitempty"`
		} `json:"extra,omitzero"`
	}
	atifCall struct {
		ID        string          `json:"tool_call_id"`
		Name      string          `json:"function_name"`
		Arguments json.RawMessage `json:"arguments"`
	}
	atifResult struct {
		CallID    string          `json:"source_call_id,omitempty"`
		Content   string          `json:"content"`
		Subagents []atifReference `json:"subagent_trajectory_ref,omitempty"`
		Extra     struct {
			IsError bool `json:"is_error,omitempty"`
		} `json:"extra,omitzero"`
	}
	atifReference struct {
		TrajectoryID string `json:"trajectory_id"`
	}
	atifMetrics struct {
		Prompt     int      `json:"prompt_tokens"`
		Completion int      `json:"completion_tokens"`
		Cached     int      `json:"cached_tokens"`
		CostUSD    *float64 `json:"cost_usd,omitempty"`
	}
	atifTotals struct {
		Prompt     int      `json:"total_prompt_tokens"`
		Completion int      `json:"total_completion_tokens"`
		Cached     int      `json:"total_cached_tokens"`
		CostUSD    *float64 `json:"total_cost_usd,omitempty"`
		Steps      int      `json:"total_steps"`
	}
)

// ATIF writes the run as an ATIF v1.7 trajectory, with its subagents' embedded.
func ATIF(w io.Writer, run *runlog.Run) error {
	root := runTrajectory(run)
	addAttempts(&root, run)
	var text strings.Builder
	encoder := plainjson.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(root); err != nil {
		return err
	}
	_, err := w.Write(JSONLine([]byte(text.String())))
	return err
}

func runTrajectory(run *runlog.Run) atifTrajectory {
	started := run.Started()
	all := threads(run.Events)
	root := trajectory(all[0], started, run.Result.Usage)
	root.Extra.Result, root.Extra.Scripted = &run.Result, started.Scripted
	for _, sub := range all[1:] {
		root.Subagents = append(root.Subagents, trajectory(sub, started, sub.spent))
	}
	return root
}

func trajectory(t *thread, started *event.RunStarted, usage event.Usage) atifTrajectory {
	out := atifTrajectory{
		SchemaVersion: "ATIF-v1.7", SessionID: started.RunID, TrajectoryID: t.label,
		Agent: atifAgent{Name: "agentrun", Version: started.Agentrun, Model: started.Model},
	}
	if t.setup != nil {
		for _, tool := range t.setup.Tools {
			out.Agent.Tools = append(out.Agent.Tools, atifTool{"function", atifFunction(tool)})
		}
	}
	for _, m := range t.moments {
		if step := trajectoryStep(m); step.Source != "" {
			step.ID = len(out.Steps) + 1
			out.Steps = append(out.Steps, step)
		}
	}
	if len(out.Steps) == 0 { // the format demands a step
		out.Steps = []atifStep{{ID: 1, Source: "system"}}
		out.Steps[0].Extra.Kind = "no_conversation"
	}
	out.FinalMetrics = atifTotals{
		usage.InputTokens, usage.OutputTokens, usage.CachedInputTokens, usage.CostUSD, len(out.Steps),
	}
	return out
}

// trajectoryStep has no Source if the moment was no part of the conversation.
func trajectoryStep(m moment) atifStep {
	step := atifStep{Time: m.Time}
	switch data := m.Data.(type) {
	case *event.ThreadStarted:
		step.Source, step.Message = "system", data.System
	case *event.UserMessage:
		step.Source, step.Message, step.Extra.Kind = "user", data.Text+prefixed("\n\n", data.Attached), string(data.Kind)
		if data.Kind == event.Repair || data.Kind == event.Notice {
			step.Source = "system"
		}
	case *event.Compaction:
		step.Source, step.Message, step.Extra.Kind = "system", data.Summary, "compaction"
	case *event.AssistantMessage:
		step.Source, step.Message, step.Model, step.Reasoning = "agent", data.Text, data.Model, data.Reasoning
		step.Metrics = &atifMetrics{
			data.Usage.InputTokens, data.Usage.OutputTokens, data.Usage.CachedInputTokens, data.Usage.CostUSD,
		}
		step.Extra.Estimated = data.Usage.Estimated
		for _, c := range m.calls {
			step.Calls = append(step.Calls, atifCall{c.ID, c.Name, argumentsObject(c.Arguments)})
			if c.result == nil {
				continue
			}
			result := atifResult{CallID: c.ID, Content: c.result.Output}
			result.Extra.IsError = c.result.IsError
			if c.subagent != nil {
				result.Subagents = []atifReference{{c.subagent.label}}
			}
			step.Observation.Results = append(step.Observation.Results, result)
		}
	}
	return step
}

// argumentsObject returns the object that the format demands, whatever the model wrote.
func argumentsObject(arguments string) json.RawMessage {
	text := cmp.Or(strings.TrimSpace(strings.ToValidUTF8(arguments, "\uFFFD")), "{}")
	if text[0] == '{' && isShallowJSON(text) && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	wrapped, _ := json.Marshal(map[string]string{"_raw": arguments}) // strings always encode
	return wrapped
}
