package testreport

import (
	"path"
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

// maxName bounds a Test's Name, in bytes.
const maxName = 512

// unnamed is the name of a test that has none.
const unnamed = "(unnamed)"

// These parts of a name differ from run to run. Tests get them from their parameters.
var (
	address      = lazy.Regexp(`0x(0000)?[[:xdigit:]]{9,12}\b`)
	javaIdentity = lazy.Regexp(`([\w;…])@[0-9a-f]{5,8}\b`)
	javaLambda   = lazy.Regexp(`\$\$Lambda\$\d+`)
	uuid         = lazy.Regexp(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	localPort    = lazy.Regexp(`(127\.0\.0\.1|localhost|\[::1\]):\d{5}\b`)
	absolutePath = lazy.Regexp(`(^|[\s\[(<='",_-]|[^:]/|file://)((?:/[^\s/\[\]()<>'",]+){2,})`)
)

// fileRoots are top folders that tell a path on disk from a route such as /api/users.
var fileRoots = []string{
	"home", "Users", "root", "tmp", "var", "private", "mnt", "opt", "srv", "builds", "work", "workspace", "__w",
}

// qualify joins a test's own name to those of what holds it, outermost first.
func qualify(parts ...string) string {
	var name strings.Builder
	for _, part := range parts {
		if part == "" || name.Len() > maxName {
			continue
		}
		if name.Len() > 0 {
			name.WriteString(" > ")
		}
		name.WriteString(part)
	}
	if name.Len() <= maxName {
		return name.String()
	}
	return strings.ToValidUTF8(name.String()[:maxName-len("…")], "") + "…"
}

// stable puts one part of a name on one line, without what would differ in another run or folder.
func (s *scanner) stable(part string) string {
	part = s.mask.String(part)
	part = strings.ToValidUTF8(part[:min(len(part), 8*maxName)], "")
	part = strings.Join(strings.Fields(plain(part)), " ")
	if strings.Contains(part, "/") {
		part = absolutePath().ReplaceAllStringFunc(part, shortenPath)
	}
	part = address().ReplaceAllString(part, "0x…")
	if strings.Contains(part, "@") {
		part = javaIdentity().ReplaceAllString(part, "$1@…")
		part = javaLambda().ReplaceAllLiteralString(part, "$$Lambda")
	}
	if strings.Count(part, "-") >= 4 {
		part = uuid().ReplaceAllString(part, "…")
	}
	if strings.Contains(part, ":") {
		part = localPort().ReplaceAllString(part, "$1:…")
	}
	return part
}

// shortenPath keeps the last name of a match of absolutePath, if that looks like a path on disk.
func shortenPath(match string) string {
	groups := absolutePath().FindStringSubmatch(match)
	before, file := groups[1], groups[2]
	root, _, _ := strings.Cut(file[1:], "/")
	if path.Ext(file) == "" && !slices.Contains(fileRoots, root) {
		return match
	}
	return before + path.Base(file)
}

// stableFile is stable for a part that is known to be a file's path, which may hold spaces.
func (s *scanner) stableFile(file string) string {
	if path.IsAbs(file) {
		file = path.Base(s.mask.String(file))
	}
	return s.stable(file)
}
