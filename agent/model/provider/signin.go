package provider

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentrun/agent/model/internal/login"
	"agentrun/internal/secret"
)

// SignsIn reports whether the model gets its credentials from a cloud or a command, and not from one variable.
func SignsIn(cfg Config) bool { return isCloud(cfg.Provider) || len(cfg.APIKeyCommand) > 0 }

// SignInVariables lists the variables with which a command could sign in as the model does.
func SignInVariables(cfg Config) []string {
	switch {
	case cfg.Provider == bedrockProvider:
		return slices.Concat(login.AWS.Names(), login.Job.Names())
	case cfg.Provider == vertexProvider:
		return slices.Concat(login.Google.Names(), login.Job.Names())
	case SignsIn(cfg):
		return login.Job.Names()
	}
	return nil
}

// SignedOutEnv returns the variables, as NAME=VALUE, that keep a cloud's SDKs from finding the model's
// credentials by themselves, in the home folder or at the metadata service.
func SignedOutEnv(cfg Config) []string {
	switch cfg.Provider {
	case bedrockProvider:
		return []string{
			"AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_CONFIG_FILE=/dev/null", "AWS_EC2_METADATA_DISABLED=true",
		}
	case vertexProvider:
		return []string{"GOOGLE_APPLICATION_CREDENTIALS=/dev/null"}
	}
	return nil
}

// access is what the environment has settled, which a task doesn't show.
type access struct {
	region, project string
	cache           *login.Cache
}

// Describe implements model.Access.
func (a access) Describe(ctx context.Context) string {
	var parts []string
	if a.project != "" {
		parts = append(parts, "in "+a.region+" for "+a.project)
	} else if a.region != "" {
		parts = append(parts, "in "+a.region)
	}
	if a.cache == nil {
		return strings.Join(append(parts, "with a fixed key"), ", ")
	}
	if credential, err := a.cache.Get(ctx, nil); err == nil {
		parts = append(parts, "with "+credential.Source)
		if left := time.Until(credential.Expires); left > 0 {
			parts = append(parts, "good for "+left.Round(time.Second).String())
		}
	}
	return strings.Join(parts, ", ")
}

// KeyProgram returns the path of the program that api_key_command runs, or its name if none is found.
func KeyProgram(cfg Config) string { return login.Program(cfg.APIKeyCommand) }

// CloudCredentials finds the variables and files with which this machine signs in to any cloud.
// The ledger holds their secrets, and will hold each credential that a model of this process gets.
func CloudCredentials(getenv func(string) string) (variables, files []string, secrets *secret.Ledger) {
	found := login.Discover(getenv)
	return found.Variables, found.Files, &login.Issued
}
