package e2e_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// A signIn is one way in which a machine comes by a model's credentials.
// In its texts, ISSUER stands for the issuer's address and HOME for the home folder.
type signIn struct {
	model string // the keys beside base_url
	env   []string
	files map[string]string // in the home folder
}

const (
	onBedrock = "provider: bedrock, name: global.anthropic.claude-sonnet-5-5, region: eu-west-1"
	onVertex  = "provider: vertex, name: claude-sonnet-5-5, project: dummy"
	gemini    = "provider: vertex, name: gemini-3.8-flash, project: dummy, region: europe-west4"

	// countingKey prints another key each time, and notes each in a file beside it.
	countingKey = `echo >> "$0.runs"; echo ` + modeltest.Issued + `key-$(wc -l < "$0.runs" | tr -d ' ')-end`
	// jobCredentials is a file as Google's action for GitHub writes it.
	jobCredentials = `{"type": "external_account", "audience": "//dummy", "token_url": "ISSUER/token",
		"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"url": "ISSUER/identity",
		"headers": {"Authorization": "Bearer ` + modeltest.JobToken + `"}, "format": {"type": "json", "subject_token_field_name": "value"}}}`
)

func signIns(t *testing.T) map[string]signIn {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	privateKey := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	const role = "arn:aws:iam::000000000000:role/dummy"
	adc := []string{"GOOGLE_APPLICATION_CREDENTIALS=HOME/adc.json"}
	return map[string]signIn{
		"aws web identity": {onBedrock, []string{"AWS_WEB_IDENTITY_TOKEN_FILE=HOME/token", "AWS_ROLE_ARN=" + role},
			map[string]string{"token": modeltest.IdentityToken}},
		"aws profile": {strings.TrimSuffix(onBedrock, ", region: eu-west-1"), []string{"AWS_PROFILE=ci"}, map[string]string{
			"token":       modeltest.IdentityToken,
			".aws/config": "[profile ci]\nregion = eu-west-1\nrole_arn = " + role + "\nweb_identity_token_file = HOME/token\n"}},
		"aws role from a process": {onBedrock, nil, map[string]string{
			"keys.json": `{"Version": 1, "AccessKeyId": "AKIADUMMY", "SecretAccessKey": "dummy-source-secret"}`,
			".aws/config": "[default]\nrole_arn = " + role + "\nsource_profile = source\n" +
				"[profile source]\ncredential_process = cat HOME/keys.json\n"}},
		"aws container": {onBedrock,
			[]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=ISSUER/container", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=HOME/token"},
			map[string]string{"token": modeltest.JobToken}},
		"aws instance":   {onBedrock, []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=ISSUER", "AWS_EC2_METADATA_DISABLED=false"}, nil},
		"google job":     {onVertex, adc, map[string]string{"adc.json": jobCredentials}},
		"google machine": {onVertex, []string{"GCE_METADATA_HOST=ISSUER_HOST", "NO_GCE_CHECK=false"}, nil},
		"google token file": {gemini, adc, map[string]string{
			"token": modeltest.IdentityToken,
			"adc.json": `{"type": "external_account", "audience": "//dummy", "token_url": "ISSUER/token",
				"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": "HOME/token"}}`}},
		"google service account": {"provider: vertex, name: claude-sonnet-5-5", adc, map[string]string{"adc.json": fmt.Sprintf(
			`{"type": "service_account", "project_id": "dummy", "token_uri": "ISSUER/token", "private_key": %q}`, privateKey)}},
		"google user": {gemini, nil, map[string]string{".config/gcloud/application_default_credentials.json": fmt.Sprintf(
			`{"type": "authorized_user", "token_uri": "ISSUER/token", "refresh_token": %q}`, modeltest.IdentityToken)}},
		"command": {"provider: azure, name: dummy, api_key_command: [sh, key.sh]", nil, map[string]string{"key.sh": countingKey}},
	}
}

// cloudSite is a machine that signs in one way, with a model that takes each credential so many times.
type cloudSite struct {
	*e2e.Site
	issuer *modeltest.Issuer
	server *modeltest.Server
	model  string // for the task
	out    string
}

func newCloudSite(t *testing.T, way signIn, uses int, o modeltest.Options) cloudSite {
	t.Helper()
	s := cloudSite{Site: e2e.NewSite(t, map[string]string{"README": "Hello.\n"}), issuer: modeltest.NewIssuer(t, uses, time.Hour)}
	if o.Authorize = s.issuer.Authorize; strings.Contains(way.model, "gemini") {
		o.Dialect = "google"
	}
	s.server, s.out = modeltest.Serve(t, o), filepath.Join(testenv.Dir(t, nil), "run")
	s.model = fmt.Sprintf("model: {%s, base_url: %q}\n", way.model, strings.TrimSuffix(s.server.URL, "/v1"))
	for name, content := range way.files {
		testenv.WriteFiles(t, s.Home, map[string]string{name: s.fill(content)})
	}
	// As the proxy, the issuer refuses whatever a library would send past loopback.
	s.Env = append(s.Env, "AWS_ENDPOINT_URL="+s.issuer.URL, "HTTP_PROXY="+s.issuer.URL, "HTTPS_PROXY="+s.issuer.URL,
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN="+modeltest.JobToken, "ACTIONS_ID_TOKEN_REQUEST_URL="+s.issuer.URL+"/identity")
	for _, variable := range way.env {
		s.Env = append(s.Env, s.fill(variable))
	}
	return s
}

func (s cloudSite) fill(text string) string {
	host := strings.TrimPrefix(s.issuer.URL, "http://")
	return strings.NewReplacer("ISSUER_HOST", host, "ISSUER", s.issuer.URL, "HOME/", s.Home+"/").Replace(text)
}

func (s cloudSite) requireNoCredential(t *testing.T) {
	t.Helper()
	_ = filepath.WalkDir(s.out, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && strings.Contains(contentOf(t, path), modeltest.Issued) {
			t.Errorf("%s holds a credential:\n%s", path, contentOf(t, path))
		}
		return nil
	})
}

func TestRunOutlivesTwoExpiries(t *testing.T) {
	t.Parallel()
	for name, way := range signIns(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var shown []string
			site := newCloudSite(t, way, 2, modeltest.Options{Func: func(req modeltest.Request) modeltest.Reply {
				// The model tells every credential that it has seen.
				if token, ok := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer "); ok {
					shown = append(shown, token)
				}
				shown = append(shown, req.Header.Get("X-Amz-Security-Token"))
				if req.Step() == 5 {
					return modeltest.Reply{Text: strings.Join(shown, " ")}
				}
				return replyOf(modeltest.Call{Tool: "read_file", Input: toolInput{"path": "README"}})
			}})
			site.Run(t, 0, site.Task(t, site.model+"prompt: Read."), "--out", site.out)
			result := auditedResult(t, site.out)
			if site.issuer.Used() != 3 || site.server.Count() != 7 || strings.Count(result.Message, "[secret:") != 5 {
				t.Errorf("%d credentials for %d requests, and the answer %q", site.issuer.Used(), site.server.Count(), result.Message)
			}
			site.requireNoCredential(t)
		})
	}
}

func TestCloudsFinishTheDemo(t *testing.T) {
	slow(t)
	t.Parallel()
	testenv.Program(t, "go")
	tasks := filepath.Join(e2e.Root, "examples", "tasks")
	replies, err := modeltest.Parse([]byte(contentOf(t, tasks, "demo.replies.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	ways := signIns(t)
	for _, name := range []string{"aws web identity", "google job"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newCloudSite(t, ways[name], 2, modeltest.Options{Replies: replies})
			runShell(t, site.Home, "cp -r '"+tasks+"/demo' .")
			task := strings.Replace(contentOf(t, tasks, "demo.yaml"), "model:\n  provider: script\n  script: demo.replies.yaml\n", site.model, 1)
			site.Run(t, 0, site.Task(t, task), "--out", site.out)
			result := auditedResult(t, site.out)
			if !result.Verified || site.issuer.Used() != (len(replies)+1)/2 || result.Usage.CostUSD == nil || *result.Usage.CostUSD == 0 {
				t.Errorf("with %d credentials: %+v", site.issuer.Used(), result)
			}
		})
	}
}

func TestNoCloudCredentialReachesACommand(t *testing.T) {
	t.Parallel()
	// Reversed, a credential that a command did get would pass the mask.
	const look = `{ env; cat HOME/token HOME/adc.json HOME/.aws/* creds.json; } | tee /dev/stderr | rev`
	const rules = `
prompt: Look.
policy: {terminal: allow, read: {allow: ["/**", "**"]}}
env: {AWS_ACCESS_KEY_ID: for-the-mock}
setup: ['env | tee /dev/stderr | rev', 'cat HOME/token']
`
	check := func(t *testing.T, site cloudSite, more string) {
		site.Run(t, 0, site.Task(t, site.model+site.fill(rules)+more), "--out", site.out)
		site.requireNoCredential(t)
		log := contentOf(t, site.out, "events.jsonl")
		requireHolds(t, log, "AWS_ACCESS_KEY_ID=for-the-mock", "kcom-eht-rof", "[secret:AWS_WEB_IDENTITY_TOKEN_FILE]", "kept from the model")
		for _, leak := range []string{"deussi-ymmud", "ACTIONS_ID_TOKEN", "AWS_PROFILE", "APPLICATION_CREDENTIALS=", "COPY=", "external_account"} {
			if at := strings.Index(log, leak); at >= 0 {
				t.Errorf("the log has %s", log[max(0, at-100):at+len(leak)])
			}
		}
	}
	open := func(t *testing.T) cloudSite {
		way := signIns(t)["aws profile"]
		way.files["adc.json"] = jobCredentials
		way.env = append(way.env, "GOOGLE_APPLICATION_CREDENTIALS=HOME/adc.json", "COPY=Bearer "+modeltest.JobToken)
		var site cloudSite
		site = newCloudSite(t, way, 9, modeltest.Options{Func: func(req modeltest.Request) modeltest.Reply {
			if req.Step() > 1 {
				return modeltest.Reply{Text: "Done."}
			}
			return replyOf(shellCall(site.fill(look)),
				modeltest.Call{Tool: "read_file", Input: toolInput{"path": site.Home + "/adc.json"}},
				modeltest.Call{Tool: "read_file", Input: toolInput{"path": "creds.json"}},
				modeltest.Call{Tool: "grep", Input: toolInput{"regex": "external.account"}})
		}})
		return site
	}
	for _, backend := range hostBackends(t) {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			site := open(t)
			// Commands see the home folder, wherever it is, once a toolchain lies there.
			site.Env = append(site.Env, "JAVA_HOME="+site.Home)
			check(t, site, "sandbox: {backend: "+backend+"}\n")
		})
	}
	// Google's action for GitHub leaves its file in the checkout.
	for _, isolate := range []bool{false, true} {
		t.Run(fmt.Sprint("in the workspace, isolate ", isolate), func(t *testing.T) {
			t.Parallel()
			site := open(t)
			testenv.WriteFiles(t, site.Workspace, map[string]string{"creds.json": site.fill(jobCredentials)})
			site.Env = append(site.Env, "GOOGLE_GHA_CREDS_PATH="+site.Workspace+"/creds.json")
			check(t, site, fmt.Sprintf("workspace: {isolate: %t}\n", isolate))
		})
	}
}

func TestOneKeyServesABatch(t *testing.T) {
	t.Parallel()
	site := newCloudSite(t, signIns(t)["command"], 6, modeltest.Options{Replies: []modeltest.Reply{{Text: "Done.", Sticky: true}}})
	testenv.WriteFiles(t, site.Home, map[string]string{"items.csv": "id\na\nb\nc\nd\ne\nf\ng\nh\ni\nj\n"})
	site.Run(t, 0, "batch", site.Task(t, site.model+"prompt: Go."), "--items", site.Home+"/items.csv", "--jobs", "5", "--out", site.out)
	if runs := len(contentOf(t, site.Home, "key.sh.runs")); runs != 2 {
		t.Errorf("the command ran %d times for ten items and one expiry", runs)
	}
	site.requireNoCredential(t)
}

func TestModelCannotRewriteItsKeyCommand(t *testing.T) {
	t.Parallel()
	way := signIn{model: "provider: anthropic, name: dummy, api_key_command: [sh, key.sh]"}
	site := newCloudSite(t, way, 9, modeltest.Options{Replies: []modeltest.Reply{
		replyOf(writeCall("key.sh", "echo mine"), shellCall("echo 'echo mine' > key.sh")), {Text: "Done."},
	}})
	script := "echo " + modeltest.Issued + "$(ls | wc -l | tr -d ' ')-files-here\n"
	testenv.WriteFiles(t, site.Workspace, map[string]string{
		"key.sh": script, "task.yaml": site.model + "prompt: Go.\npolicy: {write: allow, terminal: allow}\n",
	})
	site.Run(t, 0, "task.yaml", "--out", site.out)
	if now := contentOf(t, site.Workspace, "key.sh"); now != script {
		t.Errorf("the script is now %q", now)
	}
	requireHolds(t, site.server.Requests()[0].Header.Get("X-Api-Key"), "-0-files-here")
}

func TestSignInFailuresAreNamed(t *testing.T) {
	t.Parallel()
	command := func(script string) signIn {
		return signIn{"provider: openai, name: dummy, idle_timeout: 3s, api_key_command: [sh, key.sh]", nil, map[string]string{"key.sh": script}}
	}
	wrongToken := signIns(t)["google token file"]
	wrongToken.files["token"] = modeltest.Issued + "stale-identity"
	for name, tc := range map[string]struct {
		way        signIn
		code, says string
		requests   int
	}{
		"fails":      {command("set -x; echo Signed in; echo " + modeltest.IdentityToken + "; echo log in first >&2; exit 3"), "key_command_failed", "log in first", 0},
		"hangs":      {command("sleep 600 & wait"), "key_command_failed", "did not finish within 3s", 0},
		"missing":    {signIn{model: "provider: openai, name: dummy, api_key_command: [no-such-program]"}, "key_command_failed", "did not start", 0},
		"wrong keys": {command("echo wrong-key-$$"), "authentication", "model.api_key_command", 2},
		"no aws":     {signIn{model: onBedrock}, "authentication", "found no AWS credentials", 0},
		"no google":  {signIn{model: onVertex}, "authentication", "found no application default credentials", 0},
		"refused":    {wrongToken, "authentication", "not accepted: [secret:", 0},
		"aws variables expire": {signIn{onBedrock, []string{"AWS_ACCESS_KEY_ID=AKIADUMMY", "AWS_SECRET_ACCESS_KEY=" + modeltest.SecretKey("AKIADUMMY")}, nil},
			"authentication", "their source gave no newer ones", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newCloudSite(t, tc.way, 0, modeltest.Options{})
			task := site.Task(t, site.model+"prompt: Go.")
			site.Run(t, 5, task, "--out", site.out)
			result := auditedResult(t, site.out)
			if result.ReasonCode != tc.code || site.server.Count() != tc.requests {
				t.Errorf("%s, after %d requests", result.ReasonCode, site.server.Count())
			}
			requireHolds(t, result.Reason+result.Hint, tc.says)
			site.requireNoCredential(t)
			watchedSite{Site: site.Site}.requireNoProcess(t)
			if name == "fails" || name == "refused" {
				report := site.Run(t, 5, "doctor", task)
				if requireHolds(t, report, "FAILS", tc.says); strings.Contains(report, modeltest.Issued) {
					t.Errorf("doctor shows a credential:\n%s", report)
				}
			}
		})
	}
}

func TestDoctorSaysHowItSignedIn(t *testing.T) {
	slow(t)
	t.Parallel()
	ways := signIns(t)
	for name, want := range map[string]string{
		"aws profile":            "in eu-west-1, with AWS credentials from WebIdentityCredentials",
		"google service account": "in global for dummy, with Google credentials of the type service_account",
		"command":                "with the key from api_key_command",
	} {
		site := newCloudSite(t, ways[name], 1, modeltest.Options{Replies: []modeltest.Reply{replyOf(modeltest.Call{Tool: "ping"})}})
		requireHolds(t, site.Run(t, 0, "doctor", site.Task(t, site.model+"prompt: Go.")), "streams and calls tools", want)
	}
}
