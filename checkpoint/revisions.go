package checkpoint

import "agentrun/checkpoint/internal/store"

// Revised is a file before and after a checkpoint. The content of an absent file is nil.
type Revised struct {
	Path          string
	Before, After []byte
}

// Revisions reads a store's records once. The function that it returns gives a
// checkpoint's regular files, less those over maxSize and those whose content was not kept.
func Revisions(dir string, maxSize int64) (func(id string) ([]Revised, error), error) {
	s, records, err := readStore(dir)
	if err != nil {
		return nil, err
	}
	content := func(state store.State) ([]byte, bool) {
		if !state.Exists() || !state.IsRegular() || state.Size > maxSize {
			return nil, !state.Exists()
		}
		data, err := s.Blob(state.ID)
		return append([]byte{}, data...), err == nil
	}
	return func(id string) ([]Revised, error) {
		n, err := upTo(records, id)
		if n == 0 {
			return nil, err
		}
		var files []Revised
		for _, c := range records[n-1].Changes {
			before, hasBefore := content(c.Before)
			if after, hasAfter := content(c.After); hasBefore && hasAfter {
				files = append(files, Revised{c.Path, before, after})
			}
		}
		return files, nil
	}, nil
}
