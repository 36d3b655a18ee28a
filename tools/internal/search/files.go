package search

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unicode/utf8"

	"agentrun/internal/chars"
	"agentrun/internal/secret"
)

// Match is a matching line.
type Match struct {
	Path string
	Line int
	Text string
	// Before and After are the lines around it, which may match too.
	Before, After []string
}

// Source gives a search its files.
type Source struct {
	Paths []string
	// Read returns a file's content, in buf if it fits. It is called concurrently. A file that fails is skipped.
	Read func(path string, buf []byte) ([]byte, error)
	// Mask hides what no match may show or depend on. Only files that match pay for it.
	Mask *secret.Masker
	// Context is how many lines to give on each side of a match.
	Context int
}

// Found is the outcome of a search, in the order of the paths.
type Found struct {
	Matches  []Match
	TooLarge []string // the files that Read refused with EFBIG, as far as the search got
}

const (
	batchSize  = 16  // files that a goroutine takes at a time
	maxWorkers = 8   // each may hold a large file
	maxShown   = 300 // bytes of a line
)

// Find returns the first limit matches, and reads little further than it must. Binary files are skipped.
func (p *Pattern) Find(ctx context.Context, src Source, limit int) (Found, error) {
	batches := make([]Found, (len(src.Paths)+batchSize-1)/batchSize)
	// Batches are taken in order and always finished, so once enough matches
	// are found, no batch still untaken can hold one of the first.
	var taken, found atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers, len(batches)) {
		workers.Go(func() {
			w := worker{dfa: newDFA(p.prog), src: src, limit: limit}
			for found.Load() < int64(limit) {
				i := int(taken.Add(1)) - 1
				if i >= len(batches) || ctx.Err() != nil {
					return
				}
				batches[i] = w.search(ctx, src.Paths[i*batchSize:min((i+1)*batchSize, len(src.Paths))])
				found.Add(int64(len(batches[i].Matches)))
			}
		})
	}
	done := make(chan struct{})
	go func() {
		workers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done(): // a hard pattern can take seconds over one large file
		return Found{}, ctx.Err()
	}
	var all Found
	for _, batch := range batches {
		all.Matches = append(all.Matches, batch.Matches...)
		all.TooLarge = append(all.TooLarge, batch.TooLarge...)
	}
	all.Matches = all.Matches[:min(len(all.Matches), limit)]
	return all, ctx.Err()
}

type worker struct {
	*dfa
	src   Source
	limit int
	buf   []byte
}

func (w *worker) search(ctx context.Context, paths []string) (found Found) {
	for _, path := range paths {
		if len(found.Matches) >= w.limit || ctx.Err() != nil {
			break
		}
		data, err := w.src.Read(path, w.buf[:0])
		if err == nil {
			w.buf = data
			found.Matches = append(found.Matches, w.matchesIn(path, data, w.limit-len(found.Matches))...)
		} else if errors.Is(err, syscall.EFBIG) {
			found.TooLarge = append(found.TooLarge, path)
		}
	}
	return found
}

// matchesIn returns up to limit matches in one file's content.
func (w *worker) matchesIn(path string, data []byte, limit int) []Match {
	enc, bom := chars.Detect(data)
	if enc == chars.Binary {
		return nil
	}
	text := enc.Decode(data[bom:])
	if len(w.scan(text, 1)) == 0 {
		return nil
	}
	text = []byte(w.src.Mask.String(string(text)))
	matches := w.scan(text, limit)
	for i := range matches {
		matches[i].Path = path
	}
	if w.src.Context > 0 {
		w.addContext(matches, text)
	}
	return matches
}

// addContext gives one file's matches the lines around them.
func (w *worker) addContext(matches []Match, text []byte) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		for len(matches) > 0 && matches[0].Line+w.src.Context < number {
			matches = matches[1:]
		}
		if len(matches) == 0 {
			return
		}
		if number < matches[0].Line-w.src.Context {
			continue
		}
		shown := cutLine(bytes.TrimRight(line, "\r\n"), 0)
		for i := 0; i < len(matches) && matches[i].Line-w.src.Context <= number; i++ {
			if m := &matches[i]; number < m.Line {
				m.Before = append(m.Before, shown)
			} else if number > m.Line {
				m.After = append(m.After, shown)
			}
		}
	}
}

// cutLine cuts a long line around the place where a match ends.
func cutLine(line []byte, end int) string {
	from := max(0, min(end-maxShown/2, len(line)-maxShown))
	to := min(len(line), from+maxShown)
	for n := 1; n < utf8.UTFMax && from > 0 && !utf8.RuneStart(line[from]); n++ {
		from--
	}
	for n := 1; n < utf8.UTFMax && to < len(line) && !utf8.RuneStart(line[to]); n++ {
		to++
	}
	text := chars.String(line[from:to])
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}
