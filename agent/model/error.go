package model

import "time"

// Class sorts failures by what the caller should do next.
type Class string

// The classes of failure. Their names appear in the log and as reason codes.
const (
	RateLimited Class = "rate_limited"     // wait, then ask again
	Unavailable Class = "unavailable"      // an outage, or no connection: likewise
	Broken      Class = "broken_stream"    // a stalled, cut, garbled or empty reply: ask again
	Overflow    Class = "context_overflow" // compact, then ask again
	Auth        Class = "authentication"   // never retried
	Billing     Class = "billing"          // never retried
	Rejected    Class = "bad_request"      // never retried

	KeyCommand Class = "key_command_failed" // api_key_command gave no key: never retried
)

// Transient reports whether the same request may succeed later.
func (c Class) Transient() bool { return c == RateLimited || c == Unavailable || c == Broken }

// Error is a failed request.
type Error struct {
	Class      Class
	Message    string        // what happened, with the provider's own words
	Hint       string        // the likely fix, such as the key's variable
	RetryAfter time.Duration // the wait that the provider asked for, if any
	Window     int           // Overflow: the context window, if the provider named it
}

func (e *Error) Error() string { return e.Message }
