package layer

import "path"

// FoldersAbove returns the folders that lead to the Snapshot's trees.
func (s *Snapshot) FoldersAbove() map[string]bool {
	above := map[string]bool{}
	for name := range s.records {
		dir := path.Dir(name)
		if _, within := s.records[dir]; within {
			continue
		}
		for ; dir != "." && !above[dir]; dir = path.Dir(dir) {
			above[dir] = true
		}
	}
	return above
}
