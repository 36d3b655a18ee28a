package sandbox

import (
	"context"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	required := map[string]string{
		nameLandlock: "start|writes stay|config is as before|credential|none holds|host's Unix|descendant",
		nameSeatbelt: "start|writes stay|read-only|credential|read.deny|none holds|list of hosts|host's Unix",
	}
	for _, f := range Doctor(t.Context()) {
		switch {
		case f.Enforced:
			if f.Backend == nameLandlock && says(f.Guarantee, "read-only|read.deny|list of hosts|own loopback") {
				t.Errorf("Landlock can't do this: %+v", f)
			}
		case f.Guarantee == "commands start":
			testenv.Missing(t, f.Detail)
		case says(f.Guarantee, required[f.Backend]) || f.Fix == "":
			t.Errorf("%+v", f)
		}
	}
}

// Each guarantee must be able to fail.
func TestDoctorFindsFaultWithNoSandbox(t *testing.T) {
	t.Parallel()
	var held []string
	for _, f := range examine(context.Background(), none{}) {
		if f.Enforced && says(f.Guarantee, "stay|read|hidden|reach|holds") {
			held = append(held, f.Guarantee)
		}
	}
	equal(t, "held without a sandbox", strings.Join(held, "; "), "")
}
