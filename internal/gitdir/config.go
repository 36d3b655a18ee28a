package gitdir

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/internal/fspath"
)

const maxIncludeDepth = 10

// Config holds the last value of each key. Sections and names are in lower case.
type Config map[string]string

// Bool reads a key as git reads a boolean.
func (c Config) Bool(key string) bool { return isTrue(c[key]) }

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

// readConfig reads the system's, the user's and the repository's settings, in git's order.
func (r *Repo) readConfig() {
	r.Config = Config{}
	if !isTrue(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
		r.include(cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), 0)
	}
	if global, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		r.include(global, 0)
	} else {
		for _, file := range UserConfigs() {
			r.include(file, 0)
		}
	}
	if r.Dir != "" {
		r.include(filepath.Join(r.Common, "config"), 0)
		if r.Config.Bool("extensions.worktreeconfig") {
			r.include(filepath.Join(r.Dir, "config.worktree"), 0)
		}
	}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for i := range min(count, 1000) {
		n := strconv.Itoa(i)
		r.Config[strings.ToLower(os.Getenv("GIT_CONFIG_KEY_"+n))] = os.Getenv("GIT_CONFIG_VALUE_" + n)
	}
}

// UserConfigs returns the usual places of the user's own settings.
func UserConfigs() []string { return []string{userFile("config"), expandHome("~/.gitconfig")} }

// Included returns the file that the path of an include section in file names.
func Included(file, path string) string { return fspath.From(filepath.Dir(file), expandHome(path)) }

func (r *Repo) include(file string, depth int) {
	if depth > maxIncludeDepth {
		return
	}
	ParseConfig(string(readSmall(file)), func(key, value string) {
		r.Config[key] = value
		condition, conditional := strings.CutPrefix(key, "includeif.")
		condition, isPath := strings.CutSuffix(condition, ".path")
		if key == "include.path" || conditional && isPath && r.holds(condition, file) {
			r.include(Included(file, value), depth+1)
		}
	})
}

// holds evaluates the condition of an includeIf section in file.
func (r *Repo) holds(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	subject := r.Dir
	switch {
	case kind == "onbranch":
		subject = strings.TrimPrefix(r.Head(), "ref: refs/heads/")
	case kind != "gitdir" && kind != "gitdir/i":
		return false
	case strings.HasPrefix(pattern, "./"):
		pattern = filepath.Dir(file) + pattern[1:]
	case !filepath.IsAbs(expandHome(pattern)):
		pattern = "**/" + pattern
	}
	pattern = expandHome(pattern)
	if kind == "gitdir/i" {
		pattern, subject = strings.ToLower(pattern), strings.ToLower(subject)
	}
	matched, _ := doublestar.Match(pattern, subject)
	return matched
}

// Origin returns the address of the remote origin of the repository that holds dir, or "".
func Origin(dir string) string {
	repo := cmp.Or(At(dir, true), Find(dir))
	address := repo.Config["remote.origin.url"]
	var short, long string // as for git, the longest of the url.LONG.insteadOf settings wins
	for key, value := range repo.Config {
		name, isURL := strings.CutPrefix(key, "url.")
		name, replaces := strings.CutSuffix(name, ".insteadof")
		if isURL && replaces && strings.HasPrefix(address, value) && len(value) > len(short) {
			short, long = value, name
		}
	}
	return long + address[len(short):]
}

// ParseConfig calls set for each key of a git configuration file. It skips what it can't read,
// where go-git's decoder would refuse the whole file.
func ParseConfig(text string, set func(key, value string)) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n") + "\n"
	section := ""
	for {
		text = strings.TrimLeft(text, " \t\n")
		if text == "" {
			return
		}
		if text[0] == '[' {
			section, text = cutSection(text[1:])
			continue
		}
		end := strings.IndexAny(text, "=#;\n")
		name, value := strings.ToLower(strings.TrimSpace(text[:end])), "true"
		text = text[end:]
		if strings.HasPrefix(text, "=") {
			value, text = cutValue(text[1:])
		} else {
			_, text, _ = strings.Cut(text, "\n")
		}
		if name != "" {
			set(section+"."+name, value)
		}
	}
}

func cutSection(text string) (section, rest string) {
	end := strings.IndexAny(text, "]\"\n")
	if end < 0 {
		return "", ""
	}
	section, rest = strings.ToLower(strings.TrimSpace(text[:end])), text[end+1:]
	if text[end] != '"' {
		return section, rest
	}
	var sub []byte
	for rest != "" && rest[0] != '"' && rest[0] != '\n' {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		sub, rest = append(sub, rest[0]), rest[1:]
	}
	return section + "." + string(sub), strings.TrimPrefix(rest, `"]`)
}

func cutValue(text string) (value, rest string) {
	var out []byte
	quoted, kept := false, 0 // kept leaves out trailing blanks
	for text = strings.TrimLeft(text, " \t"); text != ""; text = text[1:] {
		c := text[0]
		if c == '\n' || !quoted && (c == '#' || c == ';') {
			break
		}
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\' && len(text) > 1:
			text = text[1:]
			if i := strings.IndexByte(`ntb"\`, text[0]); i >= 0 {
				out = append(out, "\n\t\b\"\\"[i])
			}
		default:
			out = append(out, c)
			if !quoted && (c == ' ' || c == '\t') {
				continue
			}
		}
		kept = len(out)
	}
	_, rest, _ = strings.Cut(text, "\n")
	return string(out[:kept]), rest
}

// userFile is the path of one of git's files under the XDG configuration folder.
func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expandHome("~/.config")), "git", name)
}

// configuredFile is the file that key names, or else the user's file of that name.
func (r *Repo) configuredFile(key, name string) string {
	if path, ok := r.Config[key]; ok {
		return fspath.From(r.Root, expandHome(path))
	}
	return userFile(name)
}

func expandHome(path string) string {
	if strings.HasPrefix(path, "~/") {
		return os.Getenv("HOME") + path[1:]
	}
	return path
}
