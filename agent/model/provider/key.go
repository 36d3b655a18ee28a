package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"agentrun/agent/model/internal/bedrock"
	"agentrun/agent/model/internal/vertex"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/login"
)

// addKey settles how requests prove who sends them. What the task names comes before the provider's usual sources.
func addKey(e *wire.Endpoint, cfg Config, r row, getenv func(string) string) error {
	header := cmp.Or(r.keyHeader, "Authorization")
	variable := cmp.Or(cfg.APIKeyEnv, r.keyVariable)
	switch {
	case len(cfg.APIKeyCommand) > 0:
		e.Credentials = login.Command(cfg.APIKeyCommand, min(login.Timeout, e.IdleTimeout))
		e.Sign, e.AuthHint = commandSigner(cfg, r), "check the key that model.api_key_command prints"
	// Credentials in the task's headers, such as an Entra token, replace the usual key.
	case e.Header.Get(header) != "", cfg.APIKeyEnv == "" && e.Header.Get("Authorization") != "":
		e.AuthHint = "check the credentials in model.headers"
		if variables := SecretVariables(Config{Headers: cfg.Headers}); len(variables) > 0 {
			e.AuthHint += ", from " + strings.Join(variables, " and ")
		}
	case r.name == bedrockProvider && cfg.APIKeyEnv == "" && getenv(variable) == "":
		e.Credentials, e.Sign = bedrock.Credentials(cfg.Region), bedrock.Signer(cfg.Region)
		e.AuthHint = "check the AWS credentials; aws sts get-caller-identity says whose they are"
	case r.name == vertexProvider && variable == "":
		e.Credentials, e.Sign = vertex.Credentials(getenv), signAsBearer
		e.AuthHint = "check the application default credentials"
	case variable == "":
		e.AuthHint = "no key was sent; name its variable in model.api_key_env"
	default:
		key, err := secretValue(variable, getenv)
		if err != nil {
			return fmt.Errorf("no usable key for %s/%s: %w", r.name, cfg.Name, err)
		}
		e.Secrets, e.AuthHint = append(e.Secrets, key), "check the key in "+variable
		if r.keyHeader == "" {
			key = "Bearer " + key
		}
		e.Header.Set(header, key)
	}
	return nil
}

func signAsBearer(req *http.Request, _ []byte, credential *login.Credential) error {
	req.Header.Set("Authorization", "Bearer "+credential.Key)
	return nil
}

// commandSigner sends a command's key as a bearer token, which Azure takes for Entra's tokens and its own keys alike.
// Anthropic wants its own header, and a gateway before it may want either.
func commandSigner(cfg Config, r row) func(*http.Request, []byte, *login.Credential) error {
	if r.name != "anthropic" {
		return signAsBearer
	}
	return func(req *http.Request, body []byte, credential *login.Credential) error {
		req.Header.Set(r.keyHeader, credential.Key)
		if cfg.BaseURL == "" || req.Header.Get("Authorization") != "" {
			return nil
		}
		return signAsBearer(req, body, credential)
	}
}

func (c *checker) keyCommand(cfg Config, r row) {
	if len(cfg.APIKeyCommand) == 0 {
		return
	}
	c.require(cfg.APIKeyCommand[0] != "", "api_key_command",
		"api_key_command names no program", "its first item is the program")
	c.require(cfg.APIKeyEnv == "", "api_key_command", "api_key_command and api_key_env are both given", "keep one of them")
	for _, name := range slices.Sorted(maps.Keys(cfg.Headers)) {
		taken := strings.EqualFold(name, r.keyHeader) || strings.EqualFold(name, "Authorization") && r.name != "anthropic"
		c.require(!taken, "headers",
			"header "+name+" would take the place of the key from api_key_command", "keep one of them")
	}
}
