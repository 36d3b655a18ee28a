package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

func TestSetupIsPointedAwayFromTheModelsCloud(t *testing.T) {
	t.Parallel()
	site := newCloudSite(t, signIns(t)["aws profile"], 9, modeltest.Options{Replies: []modeltest.Reply{{Text: "Done."}}})
	site.Run(t, 0, site.Task(t, site.model+`
prompt: Go.
env: {AWS_SHARED_CREDENTIALS_FILE: mock}
setup: ['echo "sees $AWS_CONFIG_FILE $AWS_SHARED_CREDENTIALS_FILE ${AWS_PROFILE:-nobody}"']
`), "--out", site.out)
	requireHolds(t, contentOf(t, site.out, "events.jsonl"), "sees /dev/null mock nobody", "so they could open "+site.Home)
}

func TestRenewedTokensAndStoredSessionsStayClosed(t *testing.T) {
	t.Parallel()
	way := signIns(t)["aws web identity"]
	way.env[0] = "AWS_WEB_IDENTITY_TOKEN_FILE=HOME/volume/token"
	way.files = map[string]string{
		"volume/..1/token": modeltest.IdentityToken, ".aws/sso/cache/a.json": "private-sso",
		".azure/msal_token_cache.json": "private-az", ".config/gcloud/credentials.db": "private-gcloud", "open": "public",
	}
	var site cloudSite
	site = newCloudSite(t, way, 9, modeltest.Options{Func: func(req modeltest.Request) modeltest.Reply {
		if req.Step() > 1 {
			return modeltest.Reply{Text: "Done."}
		}
		// This is how Kubernetes renews a token.
		testenv.WriteFiles(t, site.Home, map[string]string{"volume/..2/token": "private-renewed"})
		runShell(t, site.Home+"/volume", "ln -sfn ..2 ..data")
		var calls []modeltest.Call
		for name := range strings.FieldsSeq("volume/token .aws/sso/cache/a.json .azure/msal_token_cache.json .config/gcloud/credentials.db open") {
			calls = append(calls, modeltest.Call{Tool: "read_file", Input: toolInput{"path": site.Home + "/" + name}})
		}
		return replyOf(calls...)
	}})
	for link, target := range map[string]string{"..data": "..1", "token": "..data/token"} {
		if err := os.Symlink(target, site.Home+"/volume/"+link); err != nil {
			t.Fatal(err)
		}
	}
	site.Run(t, 0, site.Task(t, site.model+"prompt: Look.\npolicy: {read: {allow: ['~/**', '**']}}"), "--out", site.out)
	log := contentOf(t, site.out, "events.jsonl")
	requireHolds(t, log, "public")
	if at := strings.Index(log, "private-"); at >= 0 {
		t.Errorf("the model read %s", log[at:at+16])
	}
}

func TestAFallbackStaysInTheModelsRegion(t *testing.T) {
	t.Parallel()
	site := newCloudSite(t, signIns(t)["google token file"], 9, modeltest.Options{Replies: []modeltest.Reply{
		{Stop: modeltest.Refusal, Text: "No."}, {Text: "Done."},
	}})
	fallback := fmt.Sprintf("fallback_models: [{provider: vertex, name: gemini-other, base_url: %q}]\n", site.server.URL)
	site.Run(t, 0, site.Task(t, site.model+fallback+"prompt: Go."), "--out", site.out)
	requireHolds(t, site.server.Requests()[1].URL, "/projects/dummy/locations/europe-west4/")
}
