package policy

import "fmt"

// Verdict is a section's or a policy's default. The empty Verdict is unset.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Deny  Verdict = "deny"
)

// Kind is a kind of action, and the name of the section that judges it.
type Kind string

// The kinds of action.
const (
	Read     Kind = "read"
	Write    Kind = "write"
	Terminal Kind = "terminal"
	Fetch    Kind = "fetch"
	MCP      Kind = "mcp"
)

var kinds = [...]Kind{Read, Write, Terminal, Fetch, MCP}

// Section holds the rules for one kind of action. The bare word `allow` is Section{Default: Allow}.
type Section struct {
	Allow   []string `json:"allow,omitzero"`
	Deny    []string `json:"deny,omitzero"`
	Default Verdict  `json:"default,omitzero"`
	// Unsandboxed is for Terminal only. In an organisation's policy, nil leaves it to the task
	// and an empty list forbids it.
	Unsandboxed []string `json:"unsandboxed,omitzero"`
}

// Config is a policy as written.
type Config struct {
	Read     Section `json:"read,omitzero"`
	Write    Section `json:"write,omitzero"`
	Terminal Section `json:"terminal,omitzero"`
	Fetch    Section `json:"fetch,omitzero"`
	MCP      Section `json:"mcp,omitzero"`
	Default  Verdict `json:"default,omitzero"`
}

func (c Config) section(kind Kind) Section {
	return map[Kind]Section{Read: c.Read, Write: c.Write, Terminal: c.Terminal, Fetch: c.Fetch, MCP: c.MCP}[kind]
}

func (v Verdict) check(key string) error {
	if v != "" && v != Allow && v != Deny {
		return fmt.Errorf("%s is %q; use allow or deny", key, v)
	}
	return nil
}

// CheckPattern says what is wrong with a pattern of the kind's section, if anything.
func CheckPattern(kind Kind, pattern string) (err error) {
	switch kind {
	case Read, Write:
		err = checkPath(pattern)
	case Terminal:
		_, err = compileAllowedOrGroup(pattern)
		if err == nil && pattern != readingGroup {
			_, err = compileDenied(pattern)
		}
	case Fetch:
		_, err = compileHost(pattern)
	case MCP:
		_, err = compileTool(pattern)
	default:
		err = fmt.Errorf("%q is not a section of a policy", kind)
	}
	return err
}
