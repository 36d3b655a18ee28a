package runlog

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/testenv"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// begin starts a registered run in dir, and leaves it live.
func begin(t *testing.T, id, dir string) *Log {
	t.Helper()
	must(t, Register(id, dir, true))
	log, err := Create(dir, nil)
	must(t, err)
	_, _, err = log.Append(event.Event{Data: &event.RunStarted{RunID: id, Workspace: "/ws"}})
	must(t, err)
	return log
}

func TestCreateTakesOnlyAFolderThatHoldsNothingOfValue(t *testing.T) {
	_, started := sample(t)
	for name, c := range map[string]struct {
		files map[string]string
		taken bool
	}{
		"an empty folder":            {nil, true},
		"a run killed at its start":  {map[string]string{EventsFile: `{"v":1,`, PatchFile: ""}, true},
		"the same, but with a patch": {map[string]string{EventsFile: "", PatchFile: "diff"}, false},
		"a run":                      {map[string]string{EventsFile: string(started)}, false},
		"someone's file":             {map[string]string{EventsFile: "", "notes": ""}, false},
	} {
		log, err := Create(testenv.Dir(t, c.files), nil)
		if c.taken && err != nil || !c.taken && !errors.Is(err, syscall.ENOTEMPTY) {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil {
			must(t, log.Close())
		}
	}
}

func TestMendRestoresALogThatWasTamperedWith(t *testing.T) {
	for name, tamper := range map[string]func(path string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"removed": os.Remove,
		"swapped for a link": func(path string) error {
			return errors.Join(os.Rename(path, path+".old"), os.Symlink(path+".old", path))
		},
	} {
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		dir := t.TempDir()
		log := begin(t, "id", dir)
		must(t, log.Remember())
		before, _ := log.Mend()
		must(t, tamper(filepath.Join(dir, EventsFile)))
		after, mendErr := log.Mend()
		_, _, appendErr := log.Append(event.Event{Data: &event.Warning{}})
		events, err := Read(dir)
		if before || !after || len(events) != 2 || !Live(dir) {
			t.Errorf("%s: mended %t before and %t after, with %d events", name, before, after, len(events))
		}
		must(t, mendErr, appendErr, err, log.Close())
	}
}

func TestARunWithoutAResultIsRunningAndThenInterrupted(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir := t.TempDir()
	log := begin(t, "id", dir)
	live, liveErr := Load(dir)
	must(t, liveErr, log.Close())
	killed, err := Load(dir)
	if err != nil || live.Result.Status != Running || killed.Result.Status != event.Interrupted {
		t.Errorf("got %+v, then %+v: %v", live, killed, err)
	}
}

func TestTheListOfRuns(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	worked, locked, reused := testenv.Dir(t, nil), testenv.Dir(t, nil), testenv.Dir(t, nil)
	must(t, begin(t, "1", reused).Close(), os.Remove(filepath.Join(reused, EventsFile)))
	must(t, begin(t, "2", reused).Close(), begin(t, "3", worked).Close(), begin(t, "4", locked).Close())
	testenv.WriteFiles(t, locked, map[string]string{ResultFile: `{"version":1,"reason_code":"` + Locked + `"}`})

	var ids []string
	for entry := range List {
		ids = append(ids, entry.ID)
	}
	if !slices.Equal(ids, []string{"4", "3", "2"}) {
		t.Errorf("listed %q, want the newest first, and not the one whose folder was used again", ids)
	}
	if latest, err := Find("", "/ws"); latest != worked {
		t.Errorf("the latest run that did anything is %s, not %s: %v", worked, latest, err)
	}
	if dir, err := Find("1", ""); err == nil {
		t.Errorf("an id found %s, which is now another run's", dir)
	}
	old, young := Strays(time.Now().Add(time.Hour)), Strays(time.Now().Add(-time.Hour))
	if !slices.Equal(old, []string{"1"}) || len(young) > 0 {
		t.Errorf("the strays are %q, and within their grace %q", old, young)
	}
	must(t, Remove("3"))
	if Registered("3", worked) || !fspath.Exists(filepath.Join(worked, EventsFile)) {
		t.Error("Remove must forget a folder of the user's choice, and not delete it")
	}
}

func TestReadPartTakesOnlyARegularFileWithinItsLimit(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"fits": "1234", "large": "12345"})
	must(t, os.Symlink("fits", filepath.Join(dir, "link")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for _, name := range []string{"fits", "large", "link", "pipe"} {
		if _, err := ReadPart(dir, name, 4); (err == nil) != (name == "fits") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTally(t *testing.T) {
	denial := &event.Permission{Subject: "a", Rule: "rule"}
	var tally Tally
	for _, e := range []struct {
		minute int
		thread string
		data   event.Data
	}{
		{0, "", &event.RunStarted{}}, {1, "", denial}, {1, "", denial},
		{1, "", &event.Check{Round: 1, Name: "old"}},
		{2, "", &event.Result{Status: event.Limit, DurationMS: 120_000, Denials: []event.Denial{{Subject: "a"}}}},
		{50, "", &event.RunResumed{}}, {50, "", denial},
		{51, "", &event.AssistantMessage{Text: "main", Usage: event.Usage{InputTokens: 1}}},
		{51, "sub", &event.AssistantMessage{Text: "subagent", Usage: event.Usage{InputTokens: 2}}},
		{51, "", &event.Retry{Usage: event.Usage{InputTokens: 4}}},
		{53, "", &event.Check{Round: 2, Name: "new"}},
		{99, "", &event.Rollback{}},
	} {
		tally.Add(event.Event{Time: time.Unix(int64(60*e.minute), 0), Thread: e.thread, Data: e.data})
	}
	got := tally.Result
	for rule, holds := range map[string]bool{
		"a resumed run has no status":          got.Status == "",
		"pauses and rollbacks take no time":    got.DurationMS == 5*60_000,
		"a denial counts once":                 len(got.Denials) == 1,
		"subagents and retries are paid for":   got.Steps == 2 && got.Usage.InputTokens == 7,
		"only the main thread has the message": got.Message == "main",
		"only the last round's checks count":   len(got.Checks) == 1 && tally.FailedChecks[0].Name == "new",
	} {
		if !holds {
			t.Errorf("%s: %+v", rule, got)
		}
	}
}
