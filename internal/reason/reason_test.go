package reason

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/event"
)

func find(code string) (Reason, bool) {
	i := slices.IndexFunc(All, func(r Reason) bool { return r.Code == code })
	if i < 0 {
		return Reason{}, false
	}
	return All[i], true
}

// The manual has a section for each exit code, with a row for each reason.
func TestManualHasEveryReason(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	row := regexp.MustCompile("^\\| `(\\w+)` \\| (.*?) \\|")
	listed, heading := map[string]int{}, ""
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "## ") {
			heading = line
		}
		cells := row.FindStringSubmatch(line)
		if cells == nil || !strings.HasPrefix(heading, "## Exit ") {
			continue
		}
		listed[cells[1]]++
		r, known := find(cells[1])
		exit := r.End("").ExitCode()
		if r.Status == "" {
			exit = 2
		}
		switch {
		case !known:
			t.Errorf("the manual has %s, and the table doesn't", cells[1])
		case strings.ReplaceAll(cells[2], "`", "") != r.Meaning:
			t.Errorf("%s means %q in the manual, and %q in the table", r.Code, cells[2], r.Meaning)
		case !strings.Contains(heading, fmt.Sprint(" ", exit)) || !strings.Contains(heading, string(r.Status)):
			t.Errorf("%s is %s, exit %d, and stands under %s", r.Code, r.Status, exit, heading)
		}
	}
	for i, r := range All {
		if first, _ := find(r.Code); listed[r.Code] != 1 || first != All[i] {
			t.Errorf("%s has %d rows in the manual, or is defined twice", r.Code, listed[r.Code])
		}
	}
}

func TestEveryClassOfModelFailureIsAReason(t *testing.T) {
	for _, class := range []model.Class{
		model.RateLimited, model.Unavailable, model.Broken, model.Overflow,
		model.Auth, model.Billing, model.Rejected, model.KeyCommand,
	} {
		if r, _ := find(string(class)); r.Status != event.ProviderError {
			t.Errorf("%s has the row %+v", class, r)
		}
	}
}

func TestWrapKeepsTheFirstCause(t *testing.T) {
	for cause, want := range map[error]Reason{
		errors.New("any"):                           CopyFailed,
		fmt.Errorf("write: %w", syscall.ENOSPC):     DiskFull,
		fmt.Errorf("copy: %w", MaxTime.End("late")): MaxTime,
	} {
		if got := CopyFailed.Wrap(cause); !want.Is(got) || got.Status != want.Status {
			t.Errorf("%v: got %+v, want %s", cause, got, want.Code)
		}
	}
}
