package provider

import (
	"context"
	"strings"
	"time"

	"agentrun/internal/login"
)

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
