package sandbox

import (
	"context"
	"errors"
	"testing"
)

// troubled is a backend whose first probes fail for the given reasons.
type troubled struct {
	none
	reasons []string
}

func (*troubled) name() string { return "troubled" }

func (b *troubled) probe(context.Context, *Sandbox) *Error {
	if len(b.reasons) == 0 {
		return nil
	}
	reason := b.reasons[0]
	b.reasons = b.reasons[1:]
	return &Error{codeNoSandbox, reason, "a hint"}
}

func TestOnlyALastingFaultLeadsToTheNextBackend(t *testing.T) {
	t.Parallel()
	const files = "fork/exec /usr/bin/bwrap: too many open files"
	for _, c := range []struct {
		reasons []string
		want    string
	}{
		{[]string{"bwrap: setting up uid map: Permission denied"}, nameNone},
		{[]string{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"}, nameNone},
		{[]string{"signal: bad system call"}, nameNone},
		{[]string{files}, "troubled"},
		{[]string{"bwrap: error while loading shared libraries: libcap.so.2: cannot open shared object file: Error 24"}, "troubled"},
		{[]string{"bwrap: Can't fork for pid 1: Resource temporarily unavailable"}, "troubled"},
		{[]string{"bwrap: Creating new namespace failed: Cannot allocate memory"}, "troubled"},
		{[]string{"signal: killed"}, "troubled"},
		{[]string{files, files, files, files}, codeFailed},
	} {
		s := &Sandbox{}
		err := s.choose(t.Context(), []backend{&troubled{reasons: c.reasons}, none{}})
		if failure, ok := errors.AsType[*Error](err); ok {
			equal(t, c.reasons[0], failure.Code, c.want)
		} else {
			equal(t, c.reasons[0], s.Backend(), c.want)
		}
	}
}
