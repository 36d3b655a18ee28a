package gitdir

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Conversion is what git does to a file between the work tree and its blob.
type Conversion struct {
	Text   bool   // line endings are normalised
	Auto   bool   // but only if the content looks like text
	CRLF   bool   // a checkout has CRLF
	Filter string // what else rewrites the content: a filter's name, "ident" or "working-tree-encoding"
}

// Attributes answers for one state of the work tree: each attribute file is read once.
type Attributes struct {
	repo        *Repo
	first, last []attributeLine // the machine's and the user's; the repository's own
	macros      map[string][]string
	folders     sync.Map // prefix → []attributeLine, from the root down
}

type attributeLine struct {
	prefix   string
	pattern  *Rules
	settings []string
}

// Attributes starts a new reading of the attribute files.
func (r *Repo) Attributes() *Attributes {
	a := &Attributes{repo: r, macros: map[string][]string{"binary": {"-text"}}}
	if r.Dir != "" {
		a.first = a.parse("", string(readSmall("/etc/gitattributes")))
		a.first = append(a.first, a.parse("", string(readSmall(r.configuredFile("core.attributesfile", "attributes"))))...)
		a.lines("") // the root may define macros
		a.last = a.parse("", string(readSmall(filepath.Join(r.Common, "info", "attributes"))))
	}
	return a
}

// DropLocal leaves out the repository's info/attributes, which no clone has.
func (a *Attributes) DropLocal() { a.last = nil }

func (a *Attributes) lines(prefix string) []attributeLine {
	if lines, ok := a.folders.Load(prefix); ok {
		return lines.([]attributeLine)
	}
	lines := a.first
	if prefix != "" {
		lines = a.lines(prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1])
	}
	text := ReadRules(a.repo.Root + "/" + prefix + ".gitattributes")
	if text == "" {
		if entry := a.repo.Index().Find(prefix + ".gitattributes"); entry != nil && !entry.Plain() {
			text = string(a.repo.Staged(entry)) // outside a sparse checkout
		}
	}
	lines = append(slices.Clip(lines), a.parse(prefix, text)...)
	a.folders.Store(prefix, lines)
	return lines
}

func (a *Attributes) parse(prefix, text string) (lines []attributeLine) {
	for line := range strings.Lines(strings.TrimPrefix(text, bom)) {
		line = strings.TrimSpace(line)
		settings := strings.Fields(line)
		if len(settings) < 2 || line[0] == '#' || line[0] == '!' {
			continue
		}
		pattern, settings := settings[0], settings[1:]
		if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
			pattern, _ = strconv.Unquote(quoted)
			settings = strings.Fields(line[len(quoted):])
		}
		if name, ok := strings.CutPrefix(pattern, "[attr]"); !ok {
			// Unlike an ignore rule, a pattern that matches a folder says nothing of the files in it.
			rules := newRules(nil, "", pattern+"\n!*/", a.repo.Config.Bool("core.ignorecase"))
			lines = append(lines, attributeLine{prefix, rules, settings})
		} else if prefix == "" {
			a.macros[name] = settings
		}
	}
	return lines
}

// set notes the state of each attribute: "" if unspecified, "+" if set, "-" if unset, or a value.
func (a *Attributes) set(states map[string]string, settings []string, depth int) {
	for _, setting := range settings {
		name, value, valued := strings.Cut(setting, "=")
		switch {
		case valued:
		case name[0] == '-':
			name, value = name[1:], "-"
		case name[0] == '!':
			name = name[1:]
		default:
			value = "+"
			if depth < 3 {
				a.set(states, a.macros[name], depth+1)
			}
		}
		states[name] = value
	}
}

// Conversion returns what git does to the path. named is true if a filter is named, even one that
// is not configured here: it may have been when the file was checked out.
func (a *Attributes) Conversion(path string) (c Conversion, named bool) {
	if a.repo.Dir == "" {
		return c, false
	}
	states := map[string]string{}
	for _, lines := range [...][]attributeLine{a.lines(path[:strings.LastIndexByte(path, '/')+1]), a.last} {
		for _, line := range lines {
			if line.pattern.Match(path[len(line.prefix):], false) {
				a.set(states, line.settings, 0)
			}
		}
	}
	config := a.repo.Config
	text, eol := cmp.Or(states["text"], states["crlf"]), states["eol"]
	switch autocrlf := config["core.autocrlf"]; {
	case text == "-":
	case eol == "lf" || eol == "crlf":
		c = Conversion{Text: true, Auto: text == "auto", CRLF: eol == "crlf"}
	case text != "":
		crlf := config.Bool("core.autocrlf") || autocrlf != "input" && config["core.eol"] == "crlf"
		c = Conversion{Text: true, Auto: text == "auto", CRLF: crlf && text != "input"}
	case autocrlf == "input" || config.Bool("core.autocrlf"):
		c = Conversion{Text: true, Auto: true, CRLF: autocrlf != "input"}
	}
	filter, encoding := states["filter"], states["working-tree-encoding"]
	named = filter != "" && filter != "-"
	switch driver := "filter." + filter; {
	case named && config[driver+".clean"]+config[driver+".smudge"]+config[driver+".process"] != "":
		c.Filter = filter
	case encoding != "" && encoding != "-" && !strings.EqualFold(encoding, "utf-8"):
		c.Filter = "working-tree-encoding"
	case states["ident"] == "+":
		c.Filter = "ident"
	}
	return c, named
}
