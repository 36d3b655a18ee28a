// Package policy decides whether an action is allowed, and names the rule that says so.
// It does no I/O: an Action carries the facts that were resolved for it.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Decision is the answer to an Action.
type Decision struct {
	Allowed bool
	Rule    string // such as "policy.default", "write.deny: *_test.go", "builtin: …" or "guarded: …"
	Subject string // what the rule decided on: the path, the URL, or the one command of the line
	Message string // for the model, if denied: what, by which rule, and what is allowed instead

	Unsandboxed bool // Terminal: the line may run outside the sandbox
	NamedHost   bool // Fetch: an allow rule names this very host, so a private address is fine
}

// Policy is a task's rules, and its organisation's. It is safe for concurrent use.
type Policy struct {
	layers []*layer // each must allow an action; the task's is last
}

// New compiles a task's policy. org may be nil, and doesn't restrict what it leaves out.
func New(task Config, org *Config) (*Policy, error) {
	var layers []*layer
	var orgErr error
	if org != nil {
		l, err := newLayer(*org, true)
		layers, orgErr = []*layer{l}, err
	}
	l, err := newLayer(task, false)
	if err := errors.Join(orgErr, err); err != nil {
		return nil, err
	}
	return &Policy{layers: append(layers, l)}, nil
}

// Firm returns the part of the policy that holds whatever a task ignores, and wherever its workspace lies: the
// built-in rules, the organisation's, and the guards that the task has not opened.
func (p *Policy) Firm() *Policy {
	own := p.task().sections
	guardsOnly, _ := newLayer(Config{ // these patterns have compiled once, so there is no error
		Default: Allow, Read: Section{Allow: own[Read].Allow}, Write: Section{Allow: own[Write].Allow},
	}, false)
	return &Policy{layers: append(slices.Clone(p.layers[:len(p.layers)-1]), guardsOnly)}
}

// Decide judges an action.
func (p *Policy) Decide(a Action) Decision {
	switch {
	case (a.Kind == Read || a.Kind == Write) && a.Path != nil:
		return p.decidePath(a.Kind, *a.Path, a.Home)
	case a.Kind == Terminal:
		return p.decideLine(&a)
	case a.Kind == Fetch:
		return p.decideFetch(a.URL)
	case a.Kind == MCP:
		return p.askEveryLayer(func(l *layer) Decision { return l.decideTool(a.Tool) })
	}
	return denied(a.Kind, a.Subject(), "builtin: incomplete action", "")
}

// askEveryLayer returns the first denial, or else the task's decision.
func (p *Policy) askEveryLayer(decide func(*layer) Decision) (d Decision) {
	for _, l := range p.layers {
		d = decide(l)
		if !d.Allowed {
			break
		}
	}
	return d
}

// CanAllow is false if the rules plainly allow no action of the kind.
func (p *Policy) CanAllow(kind Kind) bool {
	return !slices.ContainsFunc(p.layers, func(l *layer) bool {
		s := l.sections[kind]
		return s == nil || s.allowsNothing()
	})
}

// ReadDeny returns the read.deny patterns of the task, then those of the organisation.
func (p *Policy) ReadDeny() []string {
	var patterns []string
	for _, l := range slices.Backward(p.layers) {
		patterns = append(patterns, l.sections[Read].Deny...)
	}
	return patterns
}

// RestrictsReads reports whether more than the guarded paths may be unreadable.
func (p *Policy) RestrictsReads() bool {
	return slices.ContainsFunc(p.layers, func(l *layer) bool {
		s := l.sections[Read]
		return len(s.Deny) > 0 || !s.open
	})
}

func allowed(subject, rule string) Decision {
	return Decision{Allowed: true, Rule: rule, Subject: subject}
}

func denied(kind Kind, subject, rule, advice string) Decision {
	verbs := map[Kind]string{Read: "reading", Write: "writing", Terminal: "running", Fetch: "fetching"}
	verb := cmp.Or(verbs[kind], "calling")
	message := fmt.Sprintf("%s `%s` is denied by the policy (%s).", verb, shorten(subject), rule)
	if advice != "" {
		message += " " + advice
	}
	return Decision{Rule: rule, Subject: subject, Message: message}
}

func (p *Policy) task() *layer { return p.layers[len(p.layers)-1] }
