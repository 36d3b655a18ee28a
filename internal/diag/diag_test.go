package diag

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestOffAllocatesNothingAndLeavesAHostsLoggerAlone(t *testing.T) {
	var hosts strings.Builder
	ctx := With(zerolog.New(&hosts).WithContext(t.Context()), nil, nil, "id")
	allocations := testing.AllocsPerRun(10, func() {
		Log(ctx).Str("key", "value").Msg("message")
		Phase(ctx, "phase")()
		Request(ctx, nil, nil, nil, time.Time{})
	})
	if allocations > 0 || hosts.Len() > 0 {
		t.Errorf("%v allocations, and the host's logger got %q", allocations, &hosts)
	}
}

func TestRequestLeavesOutWhereAKeyMayStand(t *testing.T) {
	const address = "http://user:dummy@127.0.0.1/v1?key=dummy"
	req, _ := http.NewRequest(http.MethodPost, address, nil)
	req.Header.Set("Authorization", "dummy")
	var out strings.Builder
	Request(With(t.Context(), &out, nil, ""), req, nil, &url.Error{URL: address, Err: errors.New("refused")}, time.Now())
	if got := out.String(); strings.Contains(got, "dummy") || !strings.Contains(got, `"path":"/v1"`) ||
		!strings.Contains(got, `"error":"refused"`) {
		t.Errorf("got %s", got)
	}
}
