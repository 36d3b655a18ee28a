package checkpoint

import (
	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
)

// Cover says what keeps a path from being watched.
type Cover int

// The covers that a Tracker asks about. It never asks about the ignore rules that it found in the workspace.
const (
	ByOption  Cover = iota // Options.Ignore
	ByNewRule              // a rule that the run has put in a .gitignore
	ByCache                // a new folder that ignores itself, as the caches of many tools do
)

// Uncover says whether a path is watched in spite of its cover. A folder is then entered, and it is asked about
// each entry. inRepo is the name from the repository's root. It is called concurrently.
type Uncover func(path, inRepo string, dir bool, by Cover) bool

func (s *scope) uncovers(path string, dir bool, by Cover) bool {
	return s.uncover != nil && s.uncover(path, s.top.name(path), dir, by)
}

// earlierRules are a folder's ignore rules without those that the run has made.
type earlierRules struct {
	found      *gitdir.Rules
	withCaches *gitdir.Rules
}

// hiddenByRun reports a new, ignored path that only the run's own rules cover, and that is to be watched all the same.
func (v *visit) hiddenByRun(path string, dir bool, old entry) bool {
	if v.purpose != comparing || old.Exists() || v.uncover == nil || v.source != v.top || v.exclude[path] {
		return false
	}
	if v.ignore.Match(path, dir) && !v.uncovers(path, dir, ByOption) {
		return false
	}
	if v.earlier == nil {
		v.earlier = v.rulesBeforeRun()
	}
	switch name := v.top.name(path); {
	case v.earlier.found.Match(name, dir):
		return false
	case v.earlier.withCaches.Match(name, dir):
		return v.uncovers(path, dir, ByCache)
	}
	return v.uncovers(path, dir, ByNewRule)
}

func (v *visit) rulesBeforeRun() *earlierRules {
	v.reading.Lock()
	defer v.reading.Unlock()
	rules := &earlierRules{v.outer, v.outer}
	add := func(prefix string) {
		text, cache := v.ruleTextBeforeRun(prefix)
		rules.withCaches = rules.withCaches.Below(v.top.name(prefix), text, nil)
		if !cache {
			rules.found = rules.found.Below(v.top.name(prefix), text, nil)
		}
	}
	add("")
	for parent := range parents(v.prefix) {
		add(parent + "/")
	}
	return rules
}

// ruleTextBeforeRun returns what a folder's .gitignore said before the run changed it, or all that a cache's says.
func (s *scan) ruleTextBeforeRun(prefix string) (text string, cache bool) {
	path := prefix + ".gitignore"
	stored := func(state store.State) string {
		data, _ := s.content(path, state) // without it every rule counts as new, which is the safe mistake
		return string(data)
	}
	if trail := s.history.paths[path]; trail != nil && len(trail.spans) > 0 {
		return stored(trail.spans[0].Before), false
	}
	old, now := s.view.at(path), gitdir.ReadRules(s.dir+"/"+path)
	switch {
	case old.isFile():
		if stat, err := statAt(s.root, path); err == nil && stat.stamp == old.stamp && !old.is(isUnsure) {
			return now, false
		}
		return stored(old.State), false
	case old.Exists() && !old.is(isMade):
		return now, false // it is ignored, and was there before
	case gitdir.NewRules(now).Match(".gitignore", false) && (old.Exists() || !s.holdsWatched(prefix)):
		return now, true
	}
	return "", false
}

// holdsWatched reports whether a folder had watched files or folders when the action began.
func (s *scan) holdsWatched(prefix string) bool {
	for _, e := range s.view.in(prefix) {
		if e.isFile() || e.isFolder() {
			return true
		}
	}
	return false
}
