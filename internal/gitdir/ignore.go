package gitdir

import (
	"path/filepath"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

// Rules are the ignore rules in force in one folder. They never change, and are compiled on first use.
type Rules struct {
	parent    *Rules
	dir, text string
	fold      bool // core.ignoreCase
	matcher   func() *gitignore.Matcher
}

// NewRules returns rules made of the lines of text alone.
func NewRules(text string) *Rules { return newRules(nil, "", text, false) }

func newRules(parent *Rules, dir, text string, fold bool) *Rules {
	r := &Rules{parent: parent, dir: dir, text: text, fold: fold}
	r.matcher = sync.OnceValue(func() *gitignore.Matcher {
		m := gitignore.New("")
		r.addTo(m)
		return m
	})
	return r
}

func (r *Rules) addTo(m *gitignore.Matcher) {
	if r.parent != nil {
		r.parent.addTo(m)
	}
	m.AddPatterns([]byte(r.folded(r.text)), r.folded(r.dir))
}

func (r *Rules) folded(s string) string {
	if r.fold {
		return strings.ToLower(s)
	}
	return s
}

// Below adds the .gitignore of the folder at prefix. It returns last if that says the same.
func (r *Rules) Below(prefix, text string, last *Rules) *Rules {
	dir := strings.TrimSuffix(prefix, "/")
	switch {
	case text == "":
		return r
	case last != nil && last.parent == r && last.dir == dir && last.text == text:
		return last
	}
	return newRules(r, dir, text, r.fold)
}

// Match reports whether the rules ignore the path, or a folder above it.
func (r *Rules) Match(path string, dir bool) bool {
	return (r.text != "" || r.parent != nil) && r.matcher().MatchPath(r.folded(path), dir)
}

// Equal reports whether both were made of the same text.
func (r *Rules) Equal(other *Rules) bool {
	if r == nil || other == nil || r == other {
		return r == other
	}
	return r.dir == other.dir && r.text == other.text && r.parent.Equal(other.parent)
}

// RulesAbove returns the rules that reach the folder at prefix from outside it: the user's, the
// repository's, and those of the folders above.
func (r *Repo) RulesAbove(prefix string) *Rules {
	usersOwn := string(readSmall(r.configuredFile("core.excludesfile", "ignore")))
	rules := newRules(nil, "", usersOwn, r.Config.Bool("core.ignorecase"))
	if r.Dir != "" {
		rules = rules.Below("", string(readSmall(filepath.Join(r.Common, "info", "exclude"))), nil)
	}
	above := ""
	for name := range strings.SplitAfterSeq(prefix, "/") {
		if name != "" {
			rules = rules.Below(above, ReadRules(filepath.Join(r.Root, above, ".gitignore")), nil)
			above += name
		}
	}
	if prefix != "" && rules.Match(strings.TrimSuffix(prefix, "/"), true) {
		return NewRules("") // or else nothing in a workspace under an ignored folder would be watched
	}
	return rules
}
