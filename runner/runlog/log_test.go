package runlog

import (
	"encoding/json"
	"errors"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/rs/zerolog"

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

// encoding/json is the oracle: a line is its encoding of the data, with the header in front.
func TestALineIsTheHeaderAndTheDataAsJSON(t *testing.T) {
	at := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	random := rand.New(rand.NewSource(1))
	for _, data := range slices.Repeat(event.Logged(), 20) {
		fill(reflect.ValueOf(data).Elem(), random)
		var want strings.Builder
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		var log Log
		_, err := log.encode(event.Event{Seq: 3, Time: at, CallID: "c", Data: data})
		if err := errors.Join(err, encoder.Encode(data)); err != nil {
			t.Fatal(err)
		}
		header := `{"v":1,"seq":3,"time":"2030-01-31T12:00:00.000Z","type":"` + data.Type() + `","call_id":"c",`
		if got, want := log.line.String(), header+want.String()[1:]; got != want {
			t.Fatalf("got  %swant %s", got, want)
		}
	}
}

// fill gives v a random value, in which zero values and empty lists are common.
func fill(v reflect.Value, random *rand.Rand) {
	v.SetZero()
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random)
		}
	case random.Intn(3) == 0:
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("{ \"a\":\n[1, \"<\"] }"))
	case kind == reflect.String:
		v.SetString("<é>\"\\\n\x00\x7f\xff\u2028")
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), random.Intn(3), 2))
		for i := range v.Len() {
			fill(v.Index(i), random)
		}
	default:
		value, _ := quick.Value(v.Type(), random)
		v.Set(value)
	}
}

func TestALogThatZerologWouldDropIsAnError(t *testing.T) {
	defer zerolog.SetGlobalLevel(zerolog.GlobalLevel())
	for level, fails := range map[zerolog.Level]bool{zerolog.PanicLevel: false, zerolog.Disabled: true} {
		zerolog.SetGlobalLevel(level)
		var log Log
		if _, err := log.encode(event.Event{Data: &event.Warning{}}); (err != nil) != fails || (log.line.Len() == 0) != fails {
			t.Errorf("at the level %s: %q, %v", level, &log.line, err)
		}
	}
}
