package checkpoint

import "strings"

// pathSet is a set of paths, each with all that is below it.
type pathSet struct {
	whole    bool
	children map[string]*pathSet
}

func everything() *pathSet { return &pathSet{whole: true} }

// setOf returns the paths as a set; with none, the whole tree.
func setOf(paths []string) *pathSet {
	set := &pathSet{whole: len(paths) == 0}
	for _, path := range paths {
		set.add(path)
	}
	return set
}

func (s *pathSet) add(path string) {
	for name := range strings.SplitSeq(path, "/") {
		if s.whole || name == "" || name == "." {
			continue
		}
		if s.children == nil {
			s.children = map[string]*pathSet{}
		}
		if s.children[name] == nil {
			s.children[name] = &pathSet{}
		}
		s = s.children[name]
	}
	s.whole, s.children = true, nil
}

// child returns the part of the set at or below name, or nil.
func (s *pathSet) child(name string) *pathSet {
	if s.whole {
		return s
	}
	return s.children[name]
}

// find returns the part of the set at or below path, or nil.
func (s *pathSet) find(path string) *pathSet {
	for name := range strings.SplitSeq(path, "/") {
		s = s.child(name)
		if s == nil {
			return nil
		}
	}
	return s
}

func (s *pathSet) has(path string) bool {
	part := s.find(path)
	return part != nil && part.whole
}
