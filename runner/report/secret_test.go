package report

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"agentrun/internal/secret"
)

// Reports are also made from a stored log, with no secrets at hand. So nothing that they do to masked text may join one.
func TestTidyingJoinsNoSecret(t *testing.T) {
	const value = "Ab[0 m]\\(7z"
	mask, _ := secret.New(secret.Secret{Name: "S", Value: value})
	gaps := rapid.SliceOfN(rapid.SampledFrom([]string{
		"\x1b", "\x1b[1;31m", "\x1b[K", "\x1b]8;;x\a", "\x1b]0;t\x1b\\", "\x1b(B", "\r", "\n", "\t", " ", "\u2028", "\xff",
	}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		parts := strings.Split(value, "")
		for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(parts)-1), 1, 2).Draw(t, "places") {
			parts[at] += strings.Join(gaps.Draw(t, "gap"), "")
		}
		text := mask.String(strings.Join(parts, ""))
		for _, shown := range []string{Plain(text), oneLine(text, 100), mdCode(text), mdFence(text, "")} {
			if strings.Contains(shown, value) {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
	})
}
