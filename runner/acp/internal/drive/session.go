package drive

import (
	"encoding/json"

	"github.com/coder/acp-go-sdk"
)

func (l *link) initialize() (acp.InitializeResponse, error) {
	agent, err := call[acp.InitializeResponse](l, acp.AgentMethodInitialize, acp.InitializeRequest{
		ProtocolVersion:    acp.ProtocolVersionNumber,
		ClientInfo:         &acp.Implementation{Name: "agentrun", Version: l.job.Version},
		ClientCapabilities: acp.ClientCapabilities{Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}, Terminal: true},
	})
	if err == nil && agent.ProtocolVersion != acp.ProtocolVersionNumber {
		err = nonsense("it speaks version %d, and agentrun version %d", agent.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	return agent, err
}

func (l *link) newSession() (acp.SessionId, error) {
	session, err := call[struct {
		ID acp.SessionId `json:"sessionId"`
	}](l, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: l.job.Workspace.Root(), McpServers: []acp.McpServer{}})
	if err == nil && session.ID == "" {
		err = nonsense("its new session has no id")
	}
	return session.ID, err
}

// reopenSession reports whether the agent has found its session again. Resuming is
// tried first, since some agents go on replaying a loaded session after they answer.
func (l *link) reopenSession(can acp.AgentCapabilities, id acp.SessionId) bool {
	method := acp.AgentMethodSessionResume
	if can.SessionCapabilities.Resume == nil {
		if method = acp.AgentMethodSessionLoad; !can.LoadSession {
			return false
		}
	}
	_, err := call[json.RawMessage](l, method, acp.LoadSessionRequest{SessionId: id, Cwd: l.job.Workspace.Root(), McpServers: []acp.McpServer{}})
	return err == nil
}
