// Package provider turns a task's model settings into a model that takes requests.
package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/chat"
	"agentrun/agent/model/internal/onecall"
	"agentrun/agent/model/internal/responses"
	"agentrun/agent/model/internal/vertex"
	"agentrun/agent/model/internal/wire"
	"agentrun/agent/model/script"
	"agentrun/internal/catalogue"
	"agentrun/internal/login"
)

const (
	defaultIdleTimeout = 5 * time.Minute
	defaultMaxRetries  = 5
)

// The ways in which a model makes its calls, as the task's tool_calls key names them.
const (
	nativeCalls = "native"
	schemaCalls = "schema"
)

// Config is a task's model. Zero values stand for the defaults.
type Config struct {
	Provider, Name, BaseURL, APIKeyEnv, API string

	Script          string // provider script: the file's absolute path
	ContextWindow   int
	MaxOutputTokens int
	Price           *model.Price
	Temperature     *float64
	Reasoning       string
	Headers         map[string]string // values may hold ${VARIABLE}, filled in by Open
	ExtraBody       json.RawMessage
	IdleTimeout     time.Duration
	MaxRetries      *int
	ToolCalls       string   // native or schema
	APIKeyCommand   []string // a program and its arguments
	Region, Project string   // for a cloud
}

// Open readies the model without using the network.
func Open(cfg Config, getenv func(string) string) (*model.Model, error) {
	if problems := checkSettings(cfg); len(problems) > 0 {
		p := problems[0]
		return nil, fmt.Errorf("model.%s: %s", p.Key, strings.TrimSuffix(p.Message+"; "+p.Hint, "; "))
	}
	r, _ := find(cfg)
	known := models().Find(r.name, cfg.Name)
	m := &model.Model{
		ID:            r.name + "/" + cfg.Name,
		ContextWindow: cmp.Or(cfg.ContextWindow, known.Window),
		Price:         cmp.Or(cfg.Price, known.Price),
		MaxRetries:    *cmp.Or(cfg.MaxRetries, new(defaultMaxRetries)),
	}
	if m.Price == nil && r.free {
		m.Price = &model.Price{}
	}
	var err error
	if r.name == scriptProvider {
		m.ID = r.name + "/" + cmp.Or(cfg.Name, filepath.Base(cfg.Script))
		m.Client, err = script.Load(cfg.Script)
	} else {
		err = connect(m, cfg, r, known, getenv)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// connect gives a model that a server hosts its client.
func connect(m *model.Model, cfg Config, r row, known catalogue.Model, getenv func(string) string) error {
	cfg, err := locate(cfg, getenv)
	if err != nil {
		return err
	}
	api := cmp.Or(cfg.API, r.apis[0])
	client := &wire.Client{Origin: r.name + "/" + api + "/" + cfg.Name, NoImages: known.Is(catalogue.NoImages)}
	if err := setEndpoint(&client.Endpoint, cfg, r, getenv); err != nil {
		return err
	}
	settings, _ := fitSettings(cfg, known)
	switch api {
	case apiMessages:
		client.Format = newMessages(&client.Endpoint, cfg, settings)
	case apiResponses:
		client.Format = &responses.Format{
			Settings: settings, CacheKey: r.chat.CacheKey, NoReasoning: known.Is(catalogue.NoReasoning),
		}
	default:
		if r.name == vertexProvider {
			settings.Model = vertex.Chat(&client.Endpoint, cfg.Project, cfg.Region, cfg.Name)
		}
		quirks := r.chat
		quirks.CacheControl = quirks.CacheControl && strings.HasPrefix(strings.TrimPrefix(cfg.Name, "~"), "anthropic/")
		client.Format = &chat.Format{Settings: settings, Quirks: quirks}
	}
	m.Client = client
	if cfg.ToolCalls == schemaCalls {
		m.Client = onecall.Client{Inner: client}
	}
	if login.SignsIn(cfg.Provider, cfg.APIKeyCommand) {
		m.Access = access{cfg.Region, cfg.Project, client.Endpoint.Credentials}
	}
	return nil
}
