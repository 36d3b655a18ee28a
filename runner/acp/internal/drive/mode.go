package drive

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/reason"
)

// askingMode is what agents call the mode in which they ask before they act.
const askingMode = "default"

// openedSession is what agentrun reads of the answer that opens a session.
type openedSession struct {
	ID    acp.SessionId `json:"sessionId"`
	Modes struct {
		Current   string                `json:"currentModeId"`
		Available []struct{ ID string } `json:"availableModes"`
	} `json:"modes"`
	Options []configOption `json:"configOptions"`
}

type configOption struct {
	ID       string `json:"id"`
	Category string `json:"category"`
	Current  any    `json:"currentValue"` // a string or a boolean
	Choices  []struct {
		Value string                   `json:"value"`
		Group []struct{ Value string } `json:"options"`
	} `json:"options"`
}

// modes returns the session's mode and those on offer. Newer agents list them in a config option, named by option.
func (s openedSession) modes() (current string, offered []string, option string) {
	for _, mode := range s.Modes.Available {
		offered = append(offered, mode.ID)
	}
	i := slices.IndexFunc(s.Options, func(o configOption) bool { return o.Category == "mode" })
	if len(offered) > 0 || i < 0 {
		return s.Modes.Current, offered, ""
	}
	for _, choice := range s.Options[i].Choices {
		if choice.Value != "" {
			offered = append(offered, choice.Value)
		}
		for _, member := range choice.Group {
			offered = append(offered, member.Value)
		}
	}
	current, _ = s.Options[i].Current.(string)
	return current, offered, s.Options[i].ID
}

// setMode puts the session in agent.mode. Without one it prefers the mode that
// asks, since the policy can stop only what the agent asks for.
func (l *link) setMode(s openedSession) (err error) {
	current, offered, option := s.modes()
	mode := cmp.Or(l.job.Mode, askingMode)
	switch {
	case mode == current:
	case !slices.Contains(offered, mode) && l.job.Mode != "":
		list := clip(l.job.Outputs.Clean(strings.Join(offered, ", ")), 500)
		list = cmp.Or(list, "none")
		return reason.AgentMode.End("the agent has no mode %q; it has %s", mode, list).
			WithHint("set agent.mode to one that it has, or leave it out")
	case !slices.Contains(offered, mode):
	case option != "":
		_, err = call[json.RawMessage](l, acp.AgentMethodSessionSetConfigOption, struct {
			Session acp.SessionId `json:"sessionId"`
			Option  string        `json:"configId"`
			Value   string        `json:"value"`
		}{s.ID, option, mode})
	default:
		request := acp.SetSessionModeRequest{SessionId: s.ID, ModeId: acp.SessionModeId(mode)}
		_, err = call[json.RawMessage](l, acp.AgentMethodSessionSetMode, request)
	}
	return err
}
