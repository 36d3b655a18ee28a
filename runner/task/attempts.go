package task

import "slices"

// Attempts says how often the task is tried from the start, each time with a new conversation.
type Attempts struct {
	Count    int     `json:"count,omitzero" is:"positive,short" max:"100" doc:"How many attempts the task's model gets."`
	Models   []Model `json:"models,omitzero" is:"list" doc:"In place of count and of the task's model: one attempt for each of these, cheapest first."`
	Parallel int     `json:"parallel,omitzero" is:"positive" max:"100" doc:"How many attempts run at a time. Default: 1."`
}

// Total is the most attempts that a run makes, or 0 if the task has no such key.
func (a Attempts) Total() int { return max(a.Count, len(a.Models)) }

func (t *Template) checkAttempts() {
	switch a := t.doc.Attempts; {
	case !t.has("attempts") || t.rejected("attempts"):
	case (a.Count == 0) == (len(a.Models) == 0):
		t.add("attempts", "attempts must have either a count or models", "write attempts: 3, or a list of models")
	case len(a.Models) > 0 && t.doc.Agent != nil:
		t.add("attempts", "attempts lists models, and the task runs an agent", "give it a count")
	case !slices.ContainsFunc(t.doc.Checks, func(c Command) bool { return !c.Hidden }) && !t.rejected("checks"):
		t.add("attempts", "attempts has no check to choose by", "add a check that isn't hidden")
	}
}
