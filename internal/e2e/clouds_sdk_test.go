package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentrun/internal/modeltest"
)

// TestRequestsMatchTheVendorsSDKs has each SDK send agentrun's request again, to the same server.
func TestRequestsMatchTheVendorsSDKs(t *testing.T) {
	python := os.Getenv("AGENTRUN_TEST_CLOUD_SDKS")
	if python == "" {
		t.Skip("set AGENTRUN_TEST_CLOUD_SDKS to a Python that has anthropic, boto3 and google-auth")
	}
	const (
		profile = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
		arn     = "arn:aws:bedrock:eu-west-1:000000000000:inference-profile/" + profile
		aws     = "provider: bedrock, region: eu-west-1"
		token   = modeltest.Issued + "token"
	)
	keys := []string{"AWS_ACCESS_KEY_ID=ASIADUMMY", "AWS_SECRET_ACCESS_KEY=" + modeltest.SecretKey("ASIADUMMY"), "AWS_SESSION_TOKEN=" + token}
	for _, tc := range []struct {
		sdk, settings, name string
		env                 []string
	}{
		{"bedrock", aws, arn, keys},
		{"bedrock", aws, profile, []string{"AWS_BEARER_TOKEN_BEDROCK=" + token}},
		{"botocore", aws, arn, keys},
		{"vertex", "provider: vertex, project: dummy, api_key_env: TOKEN", "claude-haiku-4-5@20251001", []string{"TOKEN=" + token}},
	} {
		t.Run(tc.sdk, func(t *testing.T) {
			way := signIn{model: fmt.Sprintf("%s, name: %q, reasoning: low", tc.settings, tc.name), env: tc.env}
			site := newCloudSite(t, way, 2, modeltest.Options{Replies: []modeltest.Reply{{Reasoning: "Hm.", Text: "Grüße.", Sticky: true}}})
			site.Run(t, 0, site.Task(t, site.model+"prompt: Say <hello> & go, é."))
			ours := site.server.Requests()[0]

			var stderr bytes.Buffer
			input, _ := json.Marshal(ours)
			cmd := exec.Command(python, "testdata/cloud_sdks.py", tc.sdk, strings.TrimSuffix(site.server.URL, "/v1"), tc.name)
			cmd.Env = append([]string{"HOME=" + site.Home, "AWS_EC2_METADATA_DISABLED=true", "NO_GCE_CHECK=true"}, tc.env...)
			cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
			if text, err := cmd.Output(); err != nil || string(text) != "Grüße.\n" {
				t.Fatalf("the SDK read %q: %v\n%s", text, err, &stderr)
			}
			theirs := site.server.Requests()[1]
			if diff := cmp.Diff(whatCounts(t, theirs), whatCounts(t, ours)); diff != "" {
				t.Errorf("-SDK +agentrun:\n%s", diff)
			}
			t.Logf("agentrun's headers: %v\nthe SDK's: %v", ours.Header, theirs.Header)
		})
	}
}

// whatCounts leaves out the spelling of JSON and of a colon, the time of a signature, and headers that name the client.
func whatCounts(t *testing.T, req modeltest.Request) []any {
	var body any
	if err := json.Unmarshal(req.Body, &body); err != nil {
		t.Fatal(err)
	}
	credential, _, _ := strings.Cut(req.Header.Get("Authorization"), ",")
	parts := []any{strings.NewReplacer("%3A", ":", "%40", "@").Replace(req.URL), credential, body}
	for _, name := range []string{"Host", "Content-Type", "X-Amz-Security-Token", "Anthropic-Beta", "X-Api-Key"} {
		parts = append(parts, req.Header.Values(name))
	}
	return parts
}
