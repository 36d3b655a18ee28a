package runlog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"agentrun/internal/atomicfile"
	"agentrun/internal/diskspace"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/plainjson"
	"agentrun/internal/secret"
	"agentrun/runner/internal/flock"
	"agentrun/runner/internal/logfile"
)

const timeFormat = "2006-01-02T15:04:05.000Z07:00"

// ErrLive says that another process is writing the run.
var ErrLive = errors.New("the run is still going")

// Log appends to a run's events.jsonl. While it is open the run counts as
// live. It is not safe for concurrent use.
type Log struct {
	file   *os.File
	length int64 // of the whole lines in file
	seq    int
	mask   *secret.Masker
	line   bytes.Buffer

	reserve diskspace.Reserve
	lost    error         // why an event is missing. Later ones would make no sense without it.
	copy    *bytes.Buffer // of the whole log, after Remember
}

// Create starts the log of a new run in dir, which must be empty or missing.
func Create(dir string, mask *secret.Masker) (*Log, error) {
	if hasNoEvents(dir) {
		_, _ = os.Remove(filepath.Join(dir, PatchFile)), os.Remove(filepath.Join(dir, EventsFile))
	}
	if len(fspath.Names(dir)) > 0 {
		return nil, &os.PathError{Op: "start a run in", Path: dir, Err: syscall.ENOTEMPTY}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return open(dir, os.O_CREATE|os.O_EXCL, mask)
}

// hasNoEvents reports whether dir holds only a run that a kill or a full disk kept from logging anything.
func hasNoEvents(dir string) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		emptyPatch := err == nil && entry.Name() == PatchFile && info.Size() == 0
		if entry.Name() != EventsFile && !emptyPatch {
			return false
		}
	}
	_, _, err := logfile.ReadStart(dir)
	return errors.Is(err, logfile.ErrNoEvent) && !Live(dir)
}

// Continue reopens the log of the run in dir, and drops a line that a crash cut short.
func Continue(dir string, mask *secret.Masker) (*Log, error) {
	log, err := open(dir, 0, mask)
	if err != nil {
		return nil, err
	}
	log.length, err = logfile.Scan(dir, func(e event.Event) bool {
		log.seq = e.Seq
		return true
	})
	if err == nil {
		err = log.file.Truncate(log.length)
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	atomicfile.Sweep(dir)
	return log, nil
}

func open(dir string, flags int, mask *secret.Masker) (*Log, error) {
	file, err := os.OpenFile(filepath.Join(dir, EventsFile), os.O_WRONLY|os.O_APPEND|flags, 0o644)
	if err != nil {
		return nil, err
	}
	if !flock.Take(file, syscall.LOCK_EX) {
		return nil, errors.Join(ErrLive, file.Close())
	}
	return &Log{file: file, mask: mask, reserve: diskspace.Hold(dir)}, nil
}

// Live reports whether a process is writing the run in dir.
func Live(dir string) bool {
	file, err := os.OpenFile(filepath.Join(dir, EventsFile), os.O_RDONLY|syscall.O_NONBLOCK, 0) // it could be a pipe
	if err != nil {
		return false
	}
	defer file.Close()
	return !flock.Try(file, syscall.LOCK_SH)
}

// Append numbers the event, stamps it if it has no time, and writes it. It
// returns the event as logged and its line, which the next call overwrites.
// Both are valid even when the write fails.
func (l *Log) Append(e event.Event) (event.Event, []byte, error) {
	e.Seq = l.seq + 1
	if e.Time.IsZero() {
		e.Time = time.Now().UTC().Truncate(time.Millisecond)
	}
	e, err := l.encode(e)
	if err != nil {
		return e, nil, fmt.Errorf("encode a %s event: %w", e.Data.Type(), err)
	}
	line := l.line.Bytes()
	// After a gap, only the result is still worth writing, and only to a log that has a beginning.
	if _, isResult := e.Data.(*event.Result); l.lost != nil && (!isResult || l.seq == 0) {
		return e, line, l.lost
	}
	// On a full disk, the reserve makes room for a second try. The first error is returned all the same, to end the run.
	err = l.write(line)
	if err != nil && (!l.reserve.Release() || l.write(line) != nil) {
		l.lost = err
	}
	return e, line, err
}

func (l *Log) write(line []byte) error {
	if _, err := l.file.Write(line); err != nil {
		// Half a line in the middle would spoil the log if space comes back.
		return errors.Join(err, l.file.Truncate(l.length))
	}
	l.seq++
	l.length += int64(len(line))
	if l.copy != nil {
		l.copy.Write(line)
	}
	return nil
}

// MakeRoom gives up the disk space that was held back for the run's last files.
func (l *Log) MakeRoom() { l.reserve.Release() }

// encode puts the event's line in l.line: the header, then the data's fields beside it.
// If that took a secret out, it returns the event without it too.
func (l *Log) encode(e event.Event) (event.Event, error) {
	l.line.Reset()
	logger := zerolog.New(&l.line)
	line := logger.Log()
	if line == nil {
		return e, errors.New("zerolog's global level is Disabled")
	}
	line.Int("v", event.Version).Int("seq", e.Seq).Str("time", e.Time.Format(timeFormat)).Str("type", e.Data.Type())
	for _, field := range [][2]string{{"thread", e.Thread}, {"call_id", e.CallID}, {"tool", e.Tool}} {
		if field[1] != "" {
			line.Str(field[0], field[1])
		}
	}
	masked, err := l.addFields(line, e.Data)
	if err != nil {
		return e, err
	}
	line.Send()
	if masked {
		if clean, err := event.Parse(l.line.Bytes()); err == nil {
			return clean, nil
		}
	}
	return e, nil
}

// addFields adds the fields of data as its JSON tags say. The history is masked before it gets here.
// Masking each value again catches the rest, such as a provider's error that quotes the key.
func (l *Log) addFields(line *zerolog.Event, data event.Data) (masked bool, err error) {
	var encoded strings.Builder
	encoder := plainjson.NewEncoder(&encoded)
	for field, value := range reflect.ValueOf(data).Elem().Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if option == "omitempty" && (value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0) {
			continue
		}
		encoded.Reset()
		if err := encoder.Encode(value.Interface()); err != nil {
			return false, err
		}
		text := strings.TrimSuffix(encoded.String(), "\n")
		clean := l.mask.JSON(text)
		masked = masked || clean != text
		line.RawJSON(name, []byte(clean))
	}
	return masked, nil
}

// Close unlocks the log, after which the run no longer counts as live.
func (l *Log) Close() error {
	l.MakeRoom()
	return flock.Release(l.file)
}
