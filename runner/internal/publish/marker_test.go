package publish

import (
	"testing"

	"agentrun/runner/internal/publish/forge"
)

func TestPullMarkerIsFoundBelowAPersonsText(t *testing.T) {
	want := marker{Change: "ours"}
	body := want.on("```\n" + marker{Change: "the model's"}.on("```"))
	for _, above := range []string{"", "Not wanted.\r\n\r\n"} {
		if got := pullMarker(forge.Pull{Body: above + body}); got != want {
			t.Errorf("below %q: %+v", above, got)
		}
	}
}
