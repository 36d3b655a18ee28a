package provider

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"agentrun/agent/model/internal/bedrock"
	"agentrun/agent/model/internal/messages"
	"agentrun/agent/model/internal/vertex"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/login"
)

// The providers that are clouds. They have regions, and their own ways to sign in.
const (
	bedrockProvider = login.Bedrock
	vertexProvider  = login.Vertex
)

func isCloud(provider string) bool { return provider == bedrockProvider || provider == vertexProvider }

// locate fills in a cloud's region, project and address, where the task leaves them to the environment.
func locate(cfg Config, getenv func(string) string) (Config, error) {
	var origin func(region string) string
	switch cfg.Provider {
	case bedrockProvider:
		origin = bedrock.Origin
		if cfg.Region == "" {
			cfg.Region = bedrock.DefaultRegion(getenv)
		}
		if cfg.Region == "" {
			return cfg, errors.New("provider bedrock needs a region: set model.region or AWS_REGION, such as us-east-1")
		}
	case vertexProvider:
		origin, cfg.Region = vertex.Origin, cmp.Or(cfg.Region, vertex.DefaultRegion(getenv))
		if cfg.Project == "" {
			cfg.Project = vertex.DefaultProject(getenv)
		}
		if cfg.Project == "" {
			return cfg, errors.New("provider vertex needs a project: set model.project or GOOGLE_CLOUD_PROJECT")
		}
	default:
		return cfg, nil
	}
	if !isRegion(cfg.Region) {
		return cfg, fmt.Errorf("the environment's region, %q, is not a region's name: set model.region", cfg.Region)
	}
	cfg.BaseURL = cmp.Or(cfg.BaseURL, origin(cfg.Region))
	return cfg, nil
}

// isRegion is strict because a region becomes part of the host that gets the credentials.
func isRegion(name string) bool {
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// newMessages returns the Messages API as the provider serves it, and sets the headers that go with that.
func newMessages(e *wire.Endpoint, cfg Config, settings wire.Settings) wire.Format {
	if beta := messages.Beta(settings); beta != "" {
		e.Header.Add("Anthropic-Beta", beta)
	}
	var cloud messages.Cloud
	switch cfg.Provider {
	case bedrockProvider:
		cloud = bedrock.Messages(e, cfg.Region, cfg.Name)
	case vertexProvider:
		cloud = vertex.Messages(e, cfg.Project, cfg.Region, cfg.Name)
	default:
		e.Header.Set("Anthropic-Version", cmp.Or(e.Header.Get("Anthropic-Version"), messages.Version))
	}
	return messages.New(settings, cloud)
}

func (c *checker) cloud(cfg Config) {
	c.require(cfg.Region == "" || isCloud(cfg.Provider), "region",
		"only bedrock and vertex have a region", "remove it, or set base_url")
	c.require(cfg.Project == "" || cfg.Provider == vertexProvider, "project", "only vertex has a project", "remove it")
	c.require(!strings.ContainsAny(cfg.Project, "/ ") && !strings.HasPrefix(cfg.Project, "."), "project",
		fmt.Sprintf("%q is not a project's id", cfg.Project), "give one such as my-project")
	c.require(isRegion(cfg.Region), "region", fmt.Sprintf("%q is not a region's name", cfg.Region),
		"give one such as us-east-1 or global")

	// An ARN doesn't say whose model it stands for.
	otherMaker := strings.Contains(cfg.Name, ".") && !wire.ContainsAny(cfg.Name, "anthropic", "claude", "arn:")
	c.require(cfg.Provider != bedrockProvider || !otherMaker, "name", "provider bedrock serves only Claude",
		"name a model such as global.anthropic.claude-sonnet-5-5, or reach Bedrock's other models as openai-compatible")
}
