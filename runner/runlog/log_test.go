package runlog

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/secret"
)

func sample(t testing.TB, data ...event.Data) (dir string, content []byte) {
	t.Helper()
	dir = t.TempDir()
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: `dummy"secret`})
	log, err := Create(dir, mask)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range append([]event.Data{&event.RunStarted{RunID: "id"}}, data...) {
		if _, _, err := log.Append(event.Event{Data: d}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Continue(dir, nil); !errors.Is(err, ErrLive) || !Live(dir) {
		t.Fatalf("a second writer got %v", err)
	}
	if err := log.Close(); err != nil || Live(dir) {
		t.Fatalf("still live: %v", err)
	}
	content, _ = os.ReadFile(filepath.Join(dir, EventsFile))
	return dir, content
}

func TestLogCutAtAnyByteContinues(t *testing.T) {
	dir, content := sample(t, &event.Warning{Message: "é\n"}, &event.Warning{})
	for cut := strings.IndexByte(string(content), '\n') + 1; cut <= len(content); cut++ {
		if err := os.WriteFile(filepath.Join(dir, EventsFile), content[:cut], 0o644); err != nil {
			t.Fatal(err)
		}
		log, err := Continue(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		_, _, appendErr := log.Append(event.Event{Data: &event.RunResumed{}})
		closeErr := log.Close()
		events, err := Read(dir)
		want := strings.Count(string(content[:cut]), "\n") + 1
		if err := errors.Join(appendErr, closeErr, err); err != nil || len(events) != want || events[want-1].Seq != want {
			t.Fatalf("cut at %d: %d events, want %d: %v", cut, len(events), want, err)
		}
	}
}

func TestLogMasksWhatSlipsThrough(t *testing.T) {
	_, content := sample(t, &event.Retry{Error: `bad key dummy"secret`})
	if !strings.Contains(string(content), `"error":"bad key [secret:KEY]"`) {
		t.Errorf("the log is %s", content)
	}
}

func TestReadKeepsNewTypesAndRefusesNewVersions(t *testing.T) {
	dir, content := sample(t)
	for line, problem := range map[string]string{
		`{"v":1,"seq":2,"type":"invented_later"}`: "",
		`{"v":2,"seq":2,"type":"warning"}`:        "events.jsonl:2: the event has format version 2",
		`{"v":1,"seq":`:                           "events.jsonl:2: ",
	} {
		if err := os.WriteFile(filepath.Join(dir, EventsFile), []byte(string(content)+line+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(dir); (err != nil) != (problem != "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: got %v, want %q", line, err, problem)
		}
	}
}

func FuzzLoad(f *testing.F) {
	_, content := sample(f, &event.Check{Round: 1}, &event.Permission{}, &event.Compaction{Replaced: 3}, &event.Result{})
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, EventsFile), content, 0o644); err != nil {
			t.Fatal(err)
		}
		if run, err := Load(dir); err == nil && (run.Started() == nil || run.Result.Status == "") {
			t.Errorf("loaded %+v", run)
		}
	})
}
