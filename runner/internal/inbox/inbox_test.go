package inbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"agentrun/internal/fspath"
)

func TestMessagesKeepTheirOrderAndOutlastAMove(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir := t.TempDir()
	if err := errors.Join(Send(dir, "one"), MoveOut(dir, "id"), Send(dir, "twö")); err != nil {
		t.Fatal(err)
	}
	if place, _ := fspath.Real(Waiting(dir)[0]); fspath.Inside(dir, place) {
		t.Errorf("a message lies at %s, which commands can write", place)
	}
	if err := errors.Join(MoveBack(dir, "id"), MoveBack(dir, "id"), Send(dir, "three")); err != nil {
		t.Fatal(err)
	}
	var got []string
	Deliver(dir, func(message string) {
		if waiting := len(Waiting(dir)); waiting != 3-len(got) {
			t.Errorf("%d wait while %q is taken: a crash would lose it", waiting, message)
		}
		got = append(got, message)
	})
	if !slices.Equal(got, []string{"one", "twö", "three"}) || len(Waiting(dir)) > 0 {
		t.Errorf("got %q, and %q still wait", got, Waiting(dir))
	}
}

func TestALinkIsNoMessage(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(Send(dir, "real"), os.Symlink(Waiting(dir)[0], filepath.Join(dir, inboxDir, "link.txt")))
	if err != nil || len(Waiting(dir)) != 1 {
		t.Errorf("%q wait: %v", Waiting(dir), err)
	}
}
