package policy

import (
	"path"
	"strings"
)

// inGitDir reports whether some file system would take any part of the path for .git.
func inGitDir(name string) bool {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' || r == '\\' }) {
		if sameName(part, ".git") || sameName(part, "git~1") {
			return true
		}
	}
	return false
}

func isGitConfig(name string) bool {
	dir, base := path.Split(name)
	return (sameName(base, "config") || sameName(base, "config.worktree")) && inGitDir(dir)
}

func inWorkflows(name string) bool {
	inGitHub := false
	for part := range strings.SplitSeq(name, "/") {
		if inGitHub && sameName(part, "workflows") {
			return true
		}
		inGitHub = sameName(part, ".github")
	}
	return false
}

func isEnvFile(name string) bool {
	const env = ".env"
	base := plainName(path.Base(name))
	return len(base) >= len(env) && strings.EqualFold(base[:len(env)], env) && (len(base) == len(env) || base[len(env)] == '.')
}

func sameName(part, name string) bool { return strings.EqualFold(plainName(part), name) }

// plainName drops what file systems ignore in a name: invisible characters on HFS+,
// and a stream's name or trailing dots and spaces on NTFS.
func plainName(part string) string {
	part, _, _ = strings.Cut(part, ":")
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, part), ". ")
}
