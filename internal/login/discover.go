package login

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Variables are those through which a machine signs in somewhere.
type Variables struct {
	secrets  string // they hold a credential
	files    string // they name a file that holds one
	pointers string // they say where to ask for one, or as whom
}

// The sign-ins that agentrun knows.
var (
	AWS = Variables{
		secrets: `AWS_SECRET_ACCESS_KEY AWS_SECRET_KEY AWS_SESSION_TOKEN AWS_SECURITY_TOKEN
			AWS_BEARER_TOKEN_BEDROCK AWS_CONTAINER_AUTHORIZATION_TOKEN`,
		files: `AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE
			AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE`,
		pointers: `AWS_ACCESS_KEY_ID AWS_ACCESS_KEY AWS_PROFILE AWS_DEFAULT_PROFILE
			AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_CREDENTIALS_RELATIVE_URI`,
	}
	Google = Variables{
		secrets: `CLOUDSDK_AUTH_ACCESS_TOKEN GOOGLE_OAUTH_ACCESS_TOKEN GOOGLE_CREDENTIALS`,
		files: `GOOGLE_APPLICATION_CREDENTIALS GOOGLE_GHA_CREDS_PATH
			CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE CLOUDSDK_AUTH_ACCESS_TOKEN_FILE`,
	}
	Azure = Variables{
		secrets: `AZURE_CLIENT_SECRET AZURE_CLIENT_CERTIFICATE_PASSWORD AZURE_PASSWORD AZURE_OPENAI_AD_TOKEN
			IDENTITY_HEADER MSI_SECRET`,
		files: `AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH`,
	}
	// Job is how a CI job proves who it is, which any cloud may exchange for a credential.
	Job = Variables{
		secrets: `ACTIONS_ID_TOKEN_REQUEST_TOKEN CI_JOB_JWT CI_JOB_JWT_V2 CIRCLE_OIDC_TOKEN CIRCLE_OIDC_TOKEN_V2
			BITBUCKET_STEP_OIDC_TOKEN BUILDKITE_AGENT_ACCESS_TOKEN SYSTEM_ACCESSTOKEN`,
		pointers: `ACTIONS_ID_TOKEN_REQUEST_URL SYSTEM_OIDCREQUESTURI`,
	}
)

// Names lists the variables.
func (v Variables) Names() []string {
	return strings.Fields(v.secrets + " " + v.files + " " + v.pointers)
}

// Findings are the cloud credentials that a machine has.
type Findings struct {
	Variables []string // those that are set
	Files     []string // those that exist, and the files and folders in which the clouds' CLIs keep their sessions
}

// Discover looks through the environment, the files that it leads to, and those at the usual places.
// The secrets in them are masked from now on.
func Discover(getenv func(string) string) *Findings {
	f := &Findings{}
	for _, v := range []Variables{AWS, Google, Azure, Job} {
		for _, name := range v.Names() {
			if getenv(name) != "" {
				f.Variables = append(f.Variables, name)
			}
		}
		for name := range strings.FieldsSeq(v.secrets) {
			mask(name, getenv(name))
		}
		for name := range strings.FieldsSeq(v.files) {
			f.read(name, getenv(name))
		}
	}
	f.read("AWS_SHARED_CREDENTIALS_FILE", inHome(getenv, ".aws/credentials"))
	f.read("AWS_CONFIG_FILE", inHome(getenv, ".aws/config"))
	f.read("GOOGLE_APPLICATION_CREDENTIALS", GoogleFile(getenv))

	f.addSessions(inHome(getenv, ".aws"), "sso/cache", "cli/cache", "login/cache")
	f.addSessions(gcloudDir(getenv), "credentials.db", "access_tokens.db", "legacy_credentials",
		"application_default_credentials.json")
	f.addSessions(cmp.Or(getenv("AZURE_CONFIG_DIR"), inHome(getenv, ".azure")),
		"msal_token_cache.json", "service_principal_entries.json", "accessTokens.json")
	return f
}

func (f *Findings) addSessions(dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil && !slices.Contains(f.Files, path) {
			f.Files = append(f.Files, path)
		}
	}
}

func inHome(getenv func(string) string, name string) string {
	return filepath.Join("/", getenv("HOME"), name)
}

func gcloudDir(getenv func(string) string) string {
	return cmp.Or(getenv("CLOUDSDK_CONFIG"), inHome(getenv, ".config/gcloud"))
}

// GoogleFile returns where the application default credentials are, if this machine has them as a file.
func GoogleFile(getenv func(string) string) string {
	usual := filepath.Join(gcloudDir(getenv), "application_default_credentials.json")
	return cmp.Or(getenv("GOOGLE_APPLICATION_CREDENTIALS"), usual)
}

func mask(name, value string) { Issued.Add(name, strings.TrimSpace(value)) }

// read notes a file, and masks the secrets in it under the name of the variable that led to it.
func (f *Findings) read(name, path string) {
	const maxBytes = 1 << 20
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || slices.Contains(f.Files, path) {
		return
	}
	f.Files = append(f.Files, path)
	if info.Size() > maxBytes {
		return
	}
	data, _ := os.ReadFile(path) // what agentrun can't read, its commands can't either
	var file googleFile
	switch {
	case name == "AWS_SHARED_CREDENTIALS_FILE", name == "AWS_CONFIG_FILE":
		f.readProfiles(name, string(data))
	case json.Unmarshal(data, &file) == nil:
		f.readGoogle(name, &file)
	default:
		mask(name, string(data))
	}
}

func (f *Findings) readProfiles(name, text string) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "aws_secret_access_key", "aws_session_token", "aws_security_token":
			mask(name, value)
		case "web_identity_token_file":
			f.read("AWS_WEB_IDENTITY_TOKEN_FILE", strings.TrimSpace(value))
		}
	}
}

// googleFile has the secret parts of Google's kinds of credential file, and of a token file in JSON.
type googleFile struct {
	PrivateKey   string `json:"private_key"`
	ClientSecret string `json:"client_secret"`
	RefreshToken string `json:"refresh_token"`
	AccessToken  string `json:"access_token"`
	IDToken      string `json:"id_token"`
	Source       struct {
		File       string
		Headers    map[string]string
		Executable struct {
			Output string `json:"output_file"`
		}
	} `json:"credential_source"`
	Impersonator *googleFile `json:"source_credentials"`
}

func (f *Findings) readGoogle(name string, file *googleFile) {
	for _, value := range []string{file.PrivateKey, file.ClientSecret, file.RefreshToken, file.AccessToken, file.IDToken} {
		mask(name, value)
	}
	for header, value := range file.Source.Headers {
		if strings.EqualFold(header, "Authorization") {
			mask(name, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	f.read(name, file.Source.File)
	f.read(name, file.Source.Executable.Output)
	if file.Impersonator != nil {
		f.readGoogle(name, file.Impersonator)
	}
}
