package policy

import (
	"path"
	"strings"

	"agentrun/internal/fspath"
)

func isGitConfig(name string) bool {
	dir, base := path.Split(name)
	return (fspath.SameName(base, "config") || fspath.SameName(base, "config.worktree")) && fspath.HasDotGit(dir)
}

func inWorkflows(name string) bool {
	inGitHub := false
	for part := range strings.SplitSeq(name, "/") {
		if inGitHub && fspath.SameName(part, "workflows") {
			return true
		}
		inGitHub = fspath.SameName(part, ".github")
	}
	return false
}

// isEnvFile reports whether the file is a .env, or one such as .env.local.
func isEnvFile(name string) bool {
	const env = ".env."
	base := fspath.PlainName(path.Base(name)) + "."
	return len(base) >= len(env) && strings.EqualFold(base[:len(env)], env)
}
