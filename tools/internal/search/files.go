package search

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"agentrun/internal/chars"
)

// Match is a matching line.
type Match struct {
	Path string
	Line int
	Text string
	// Before and After are the lines around it, which may match too.
	Before, After []string
}

// Source gives a search its files. Its functions are called concurrently.
type Source struct {
	Paths []string
	// Read returns a file's content, in buf if it fits. A file that fails is skipped.
	Read func(path string, buf []byte) ([]byte, error)
	// Mask hides what no match may show or depend on. Only files that match pay for it.
	Mask func(text []byte) []byte
	// Show returns the Text for a line in which a match ends at the given offset.
	Show func(line []byte, end int) string
	// Context is how many lines to give on each side of a match.
	Context int
}

const (
	batchSize  = 16 // files that a goroutine takes at a time
	maxWorkers = 8  // each may hold a large file
)

// Find returns the first limit matches, in the order of the paths, and reads
// little further than it must. Binary files are skipped.
func (p *Pattern) Find(ctx context.Context, src Source, limit int) ([]Match, error) {
	batches := make([][]Match, (len(src.Paths)+batchSize-1)/batchSize)
	// Batches are taken in order and always finished, so once enough matches
	// are found, no batch still untaken can hold one of the first.
	var taken, found atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers, len(batches)) {
		workers.Go(func() {
			w := worker{dfa: newDFA(p.prog), src: src, limit: limit, buf: make([]byte, 0, 64<<10)}
			for found.Load() < int64(limit) {
				i := int(taken.Add(1)) - 1
				if i >= len(batches) || ctx.Err() != nil {
					return
				}
				batches[i] = w.search(ctx, src.Paths[i*batchSize:min((i+1)*batchSize, len(src.Paths))])
				found.Add(int64(len(batches[i])))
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
		return nil, ctx.Err()
	}
	matches := slices.Concat(batches...)
	return matches[:min(len(matches), limit)], ctx.Err()
}

type worker struct {
	*dfa
	src   Source
	limit int
	buf   []byte
}

func (w *worker) search(ctx context.Context, paths []string) []Match {
	var matches []Match
	for _, path := range paths {
		if len(matches) >= w.limit || ctx.Err() != nil {
			break
		}
		text, matched := w.text(path), false
		w.scan(text, func(int, []byte, int) bool {
			matched = true
			return false
		})
		if !matched {
			continue
		}
		text, first := w.src.Mask(text), len(matches)
		w.scan(text, func(number int, line []byte, end int) bool {
			matches = append(matches, Match{Path: path, Line: number, Text: w.src.Show(line, end)})
			return len(matches) < w.limit
		})
		if w.src.Context > 0 {
			w.addContext(matches[first:], text)
		}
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
		shown := w.src.Show(bytes.TrimRight(line, "\r\n"), 0)
		for i := 0; i < len(matches) && matches[i].Line-w.src.Context <= number; i++ {
			if m := &matches[i]; number < m.Line {
				m.Before = append(m.Before, shown)
			} else if number > m.Line {
				m.After = append(m.After, shown)
			}
		}
	}
}

// text returns a file in the encoding chars.Bytes, or nothing if it holds no text.
func (w *worker) text(path string) []byte {
	data, err := w.src.Read(path, w.buf[:0])
	if err != nil {
		return nil
	}
	if cap(data) > cap(w.buf) {
		w.buf = data
	}
	enc, bom := chars.Detect(data)
	if enc == chars.Binary {
		return nil
	}
	return enc.Decode(data[bom:])
}
