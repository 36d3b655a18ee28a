// Package vertex reaches Claude and Gemini on Google's Vertex AI: its addresses, its credentials and its errors.
package vertex

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/messages"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/login"
)

// Origin returns the address of a region's service.
func Origin(region string) string {
	switch region {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + region + ".rep.googleapis.com"
	}
	return "https://" + region + "-aiplatform.googleapis.com"
}

// Messages points an endpoint at a project's models, and returns how Vertex serves a Claude model there.
func Messages(e *wire.Endpoint, project, region, name string) messages.Cloud {
	useProject(e, project, region)
	path := "/publishers/anthropic/models/" + url.PathEscape(name) + ":streamRawPredict"
	return messages.Cloud{Path: path, Version: "vertex-2023-10-16"}
}

// Chat points an endpoint at a project's Chat Completions, and returns the model's name there.
func Chat(e *wire.Endpoint, project, region, name string) string {
	useProject(e, project, region)
	if !strings.Contains(e.URL.Path, "/endpoints/") {
		e.URL = e.URL.JoinPath("/endpoints/openapi")
	}
	if !strings.Contains(name, "/") {
		return "google/" + name // Vertex wants the publisher too
	}
	return name
}

func useProject(e *wire.Endpoint, project, region string) {
	e.Advise = adviser(project, region)
	if !strings.Contains(e.URL.Path, "/locations/") { // or base_url has it all
		e.URL = e.URL.JoinPath("/projects/" + url.PathEscape(project) + "/locations/" + region)
	}
}

// DefaultRegion returns the region that the environment names, or else global.
func DefaultRegion(getenv func(string) string) string {
	return cmp.Or(getenv("CLOUD_ML_REGION"), getenv("GOOGLE_CLOUD_LOCATION"), "global")
}

// DefaultProject returns the project that the environment or its credentials name, or "".
func DefaultProject(getenv func(string) string) string {
	var file struct {
		Project string `json:"project_id"`
		Quota   string `json:"quota_project_id"`
	}
	data, _ := os.ReadFile(login.GoogleFile(getenv))
	_ = json.Unmarshal(data, &file) // signing in reports a faulty file
	return cmp.Or(getenv("ANTHROPIC_VERTEX_PROJECT_ID"), getenv("GOOGLE_CLOUD_PROJECT"), getenv("CLOUDSDK_CORE_PROJECT"),
		file.Project, file.Quota)
}

// adviser returns a function that gives Vertex's failures their class and their likely fix.
func adviser(project, region string) func(*model.Error) {
	return func(e *model.Error) {
		text := strings.ToLower(e.Message)
		says := func(parts ...string) bool { return wire.ContainsAny(text, parts...) }
		switch {
		case e.Class == model.RateLimited:
			e.Hint = "raise the model's quota in " + region + ", which may start at zero, or run fewer jobs at once"
		case says("requires billing", "billing_disabled"):
			e.Class, e.Hint = model.Billing, "enable billing for the project "+project
		case says("has not been used in project", "service_disabled"):
			e.Hint = "run gcloud services enable aiplatform.googleapis.com --project " + project
		case says("not servable in region", "unsupported region", "no such host"):
			e.Hint = "the model isn't served in " + region + "; set model.region to another, such as global"
		case says("publisher model", "http 404"):
			e.Hint = "enable the model for the project " + project + " in Model Garden, and check its name, " +
				"and that it is served in model.region (" + region + ")"
		case says("http 403"):
			e.Hint = "check model.project (" + project + "), and grant the account roles/aiplatform.user on it"
		}
	}
}
