package event

import "fmt"

// Status names how a run ended.
type Status string

// Every ending has one of these names.
const (
	Succeeded        Status = "succeeded"
	Skipped          Status = "skipped"
	Failed           Status = "failed"
	Denied           Status = "denied"
	Limit            Status = "limit"
	ProviderError    Status = "provider_error"
	Refused          Status = "refused"
	EnvironmentError Status = "environment_error"
	Cancelled        Status = "cancelled"
	Interrupted      Status = "interrupted" // never stored: it is the lack of a result
)

// Passed reports whether a run with this status exits 0.
func Passed(status Status) bool { return status == Succeeded || status == Skipped }

// Ending is an error that ends the run. Any floor may return one, or cancel
// the run's context with one as the cause; no other error gets past a tool.
type Ending struct {
	Status Status
	Code   string // result.json's reason_code: a stable word, from the table in package reason
	Reason string
	Hint   string // the likely fix, if there is one
}

// WithHint sets the hint and returns e.
func (e *Ending) WithHint(format string, args ...any) *Ending {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Ending) Error() string { return e.Reason }

// ExitCode is the one switch from an ending to the process's exit code.
func (e *Ending) ExitCode() int {
	switch e.Status {
	case Succeeded, Skipped:
		return 0
	case Failed:
		return 1
	case Denied:
		return 3
	case Limit:
		return 4
	case ProviderError:
		return 5
	case Refused:
		return 6
	case Cancelled:
		if e.Code == "sigterm" {
			return 143
		}
		return 130
	default:
		return 7
	}
}
