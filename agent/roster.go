package agent

import (
	"slices"
	"sync"

	"agentrun/agent/model"
)

// roster is the run's models, and which of them is in use. All threads share it.
type roster struct {
	models []*model.Model
	prefer func() string

	mu        sync.Mutex
	inUse     int
	preferred string
	dismissed []*model.Model
	windows   map[*model.Model]int // learned from requests that were too long
}

func (r *roster) current() *model.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.prefer != nil {
		if id := r.prefer(); id != r.preferred {
			r.preferred, r.dismissed = id, nil
			r.choose(id)
		}
	}
	return r.models[r.inUse]
}

func (r *roster) choose(id string) {
	if i := slices.IndexFunc(r.models, func(m *model.Model) bool { return m.ID == id }); i >= 0 {
		r.inUse = i
	}
}

// dismiss takes a failed model out of use, and returns the first that is left, or nil.
func (r *roster) dismiss(failed *model.Model) *model.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismissed = append(r.dismissed, failed)
	i := slices.IndexFunc(r.models, func(m *model.Model) bool { return !slices.Contains(r.dismissed, m) })
	if i < 0 {
		return nil
	}
	r.inUse = i
	return r.models[i]
}

// window returns the model's context window, or 0 while it is unknown.
func (r *roster) window(m *model.Model) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if learned, ok := r.windows[m]; ok {
		return learned
	}
	return m.ContextWindow
}

func (r *roster) learnWindow(m *model.Model, tokens int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.windows == nil {
		r.windows = map[*model.Model]int{}
	}
	r.windows[m] = tokens
}
