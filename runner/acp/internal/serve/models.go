package serve

import (
	"context"
	"slices"
	"strings"

	"agentrun/internal/xslices"
	"agentrun/runner/task"

	"github.com/coder/acp-go-sdk"
)

const modelOption = "model"

// models lists what a client may choose from. A task with an agent has one entry, which is empty.
func (s *server) models() []string {
	if s.task.Agent != nil {
		return []string{""}
	}
	fallbacks := xslices.Map(s.task.FallbackModels, task.Model.ID)
	return xslices.AppendNew([]string{s.task.Model.ID()}, fallbacks...)
}

func (c *session) options() []acp.SessionConfigOption {
	if c.server.task.Agent != nil {
		return nil
	}
	var choices acp.SessionConfigSelectOptionsUngrouped
	for _, id := range c.server.models() {
		choices = append(choices, acp.SessionConfigSelectOption{Name: id, Value: acp.SessionConfigValueId(id)})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	current := acp.SessionConfigValueId(c.model)
	option := acp.NewSessionConfigOptionSelect(current, acp.SessionConfigSelectOptions{Ungrouped: &choices})
	option.Select.Id, option.Select.Name = modelOption, "Model"
	option.Select.Category = new(acp.SessionConfigOptionCategoryModel)
	return []acp.SessionConfigOption{option}
}

func (s *server) SetSessionConfigOption(
	_ context.Context, request acp.SetSessionConfigOptionRequest,
) (reply acp.SetSessionConfigOptionResponse, err error) {
	choice := request.ValueId
	if choice == nil || choice.ConfigId != modelOption || s.task.Agent != nil {
		return reply, invalid("there is no such option")
	}
	c, err := s.session(choice.SessionId)
	if err != nil {
		return reply, err
	}
	id := string(choice.Value)
	if !slices.Contains(s.models(), id) {
		return reply, invalid("the task has no model %q: choose one of %s", id, strings.Join(s.models(), ", "))
	}
	c.mu.Lock()
	c.model, c.preferred = id, id
	c.mu.Unlock()
	return acp.SetSessionConfigOptionResponse{ConfigOptions: c.options()}, nil
}

// prefer is runner.Options.Prefer. A fallback doesn't change its answer, or the failed model would be tried again.
func (c *session) prefer() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.preferred
}

// setModel notes the model that the run has turned to, if the task still has it.
func (c *session) setModel(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.server.models(), id) {
		c.model = id
	}
}
