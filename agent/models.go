package agent

import (
	"slices"
	"sync"

	"agentrun/agent/model"
)

// modelChain is the run's models, and which of them is in use. All threads share it.
type modelChain struct {
	models []*model.Model
	prefer func() string

	mu        sync.Mutex
	inUse     int
	preferred string
	failed    []*model.Model
}

func (c *modelChain) current() *model.Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prefer != nil {
		if id := c.prefer(); id != c.preferred {
			c.preferred, c.failed = id, nil
			c.choose(id)
		}
	}
	return c.models[c.inUse]
}

func (c *modelChain) choose(id string) {
	if i := slices.IndexFunc(c.models, func(m *model.Model) bool { return m.ID == id }); i >= 0 {
		c.inUse = i
	}
}

// markFailed takes a failed model out of use, and returns the first that is left, or nil.
func (c *modelChain) markFailed(broken *model.Model) *model.Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = append(c.failed, broken)
	i := slices.IndexFunc(c.models, func(m *model.Model) bool { return !slices.Contains(c.failed, m) })
	if i < 0 {
		return nil
	}
	c.inUse = i
	return c.models[i]
}
