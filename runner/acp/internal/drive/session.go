package drive

import "github.com/coder/acp-go-sdk"

func (l *link) initialize() (acp.InitializeResponse, error) {
	agent, err := call[acp.InitializeResponse](l, acp.AgentMethodInitialize, acp.InitializeRequest{
		ProtocolVersion: acp.ProtocolVersionNumber,
		ClientInfo:      &acp.Implementation{Name: "agentrun", Version: l.job.Version},
		ClientCapabilities: acp.ClientCapabilities{
			Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}, Terminal: true,
		},
	})
	if err == nil && agent.ProtocolVersion != acp.ProtocolVersionNumber {
		err = protocolError("it speaks version %d, and agentrun version %d", agent.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	l.missingIsEmpty.Store(agent.AgentInfo != nil && agent.AgentInfo.Name == "gemini-cli")
	return agent, err
}

func (l *link) newSession() (acp.SessionId, error) {
	request := acp.NewSessionRequest{Cwd: l.job.Workspace.Root(), McpServers: []acp.McpServer{}}
	session, err := call[openedSession](l, acp.AgentMethodSessionNew, request)
	if err != nil {
		return "", err
	}
	if session.ID == "" {
		return "", protocolError("its new session has no id")
	}
	return session.ID, l.setMode(session)
}

// reopenSession reports whether the agent has found its session again, and is in the right mode. Resuming
// is tried first, since some agents go on replaying a loaded session after they answer.
func (l *link) reopenSession(can acp.AgentCapabilities, id acp.SessionId) bool {
	method := acp.AgentMethodSessionResume
	if can.SessionCapabilities.Resume == nil {
		if !can.LoadSession {
			return false
		}
		method = acp.AgentMethodSessionLoad
	}
	request := acp.LoadSessionRequest{SessionId: id, Cwd: l.job.Workspace.Root(), McpServers: []acp.McpServer{}}
	session, err := call[openedSession](l, method, request)
	session.ID = id
	return err == nil && l.setMode(session) == nil
}
