package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/sandbox/internal/repo"
)

// Where programs keep credentials: under the home folder, under the folder for
// configuration, where a variable points, and at fixed places.
const (
	homeStores = `.ssh .gnupg .aws .azure .kube .docker/config.json .oci .netrc .git-credentials
		.npmrc .pypirc .pgpass .my.cnf .s3cfg .boto .vault-token .password-store
		.cargo/credentials .cargo/credentials.toml .gem/credentials .terraformrc .terraform.d/credentials.tfrc.json
		.m2/settings-security.xml .composer/auth.json .pulumi/credentials.json .cache/huggingface/token
		.cache/huggingface/stored_tokens .local/share/keyrings .local/share/opencode/auth.json
		.claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json
		.bash_history .zsh_history .mozilla Library/Keychains Library/Cookies`
	configStores = `gh hub glab-cli gcloud doctl op rclone sops github-copilot git/credentials
		containers/auth.json composer/auth.json pypoetry/auth.toml google-chrome chromium`
	storeVariables = `GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE CLOUDSDK_AUTH_ACCESS_TOKEN_FILE
		AZURE_FEDERATED_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG KUBECONFIG GH_CONFIG_DIR GNUPGHOME NETRC PGPASSFILE`
	systemStores = `/run/secrets /var/run/secrets`
	rootStores   = `/etc/shadow /etc/shadow- /etc/ssl/private` // closed to other users as they are
)

// hiddenStores returns the credential stores that exist. One that is writable by its own name is meant to be used.
func hiddenStores(writable []string) []string {
	paths := strings.Fields(systemStores)
	if os.Geteuid() == 0 {
		paths = append(paths, strings.Fields(rootStores)...)
	}
	under := func(dir, names string) {
		for name := range strings.FieldsSeq(names) {
			if dir != "" {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	home := os.Getenv("HOME")
	under(home, homeStores)
	under(filepath.Join(home, ".config"), configStores)
	under(os.Getenv("XDG_CONFIG_HOME"), configStores)
	under(os.Getenv("CARGO_HOME"), "credentials credentials.toml")
	under(os.Getenv("DOCKER_CONFIG"), "config.json")
	for name := range strings.FieldsSeq(storeVariables) {
		paths = append(paths, filepath.SplitList(os.Getenv(name))...)
	}
	return without(existing(paths...), writable)
}

// tokenFiles are the git configuration files that hold a token.
type tokenFiles struct {
	own     []string // git reads them in the workspace, and stops if it can't
	user    []string // likewise, but other programs rely on them meanwhile
	foreign []string // of other checkouts, such as the one that the workspace is a copy of
}

func findTokenFiles(gits []string) tokenFiles {
	files := tokenFiles{own: existing(repo.TokenFiles(gits)...), user: existing(repo.UserTokenFiles()...)}
	cwd, _ := os.Getwd()
	others := repo.TokenFiles(slices.Concat(repo.Enclosing(cwd), repo.Enclosing(os.Getenv("GITHUB_WORKSPACE"))))
	if temp := os.Getenv("RUNNER_TEMP"); temp != "" {
		for _, name := range fspath.Names(temp) {
			if strings.HasPrefix(name, "git-credentials-") {
				others = append(others, filepath.Join(temp, name))
			}
		}
	}
	files.foreign = without(existing(others...), files.own)
	return files
}

// coverTokens lets git see the workspace's configuration, but without its tokens.
func (s *Sandbox) coverTokens(j *job) error {
	tokens := s.survey().tokens
	for _, path := range slices.Concat(tokens.own, tokens.user) {
		if s.canMount {
			redacted, _, err := repo.Redact(path)
			if err != nil {
				continue // gone, or unreadable to the command too
			}
			j.view.substitutes[path], err = s.sharedFile(redacted)
			if err != nil {
				return err
			}
			continue
		}
		// Only a job's short-lived token is taken out of the file itself: a power cut would lose it.
		shortLived := cmp.Or(os.Getenv("CI"), os.Getenv("RUNNER_TEMP")) != "" || repo.HasJobToken(path)
		if shortLived && !slices.Contains(tokens.user, path) {
			if redaction, giveBack, err := repo.Withhold(path); err == nil {
				j.withheld = append(j.withheld, redaction)
				j.after(giveBack)
				continue
			}
		}
		s.recordGaps(fmt.Sprintf("the credentials in %s are readable by commands", s.display(path)))
	}
	return nil
}

// markHiddenAsBinary marks the hidden files of the workspace as binary. They
// look empty, so a plain git diff would print all their lines as deleted.
func (s *Sandbox) markHiddenAsBinary(j *job) error {
	top := s.survey().top
	literal := strings.NewReplacer(`\`, `\\\\`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, `"`, `\"`, "\n", `\n`)
	var attributes []byte
	for _, path := range j.view.hidden {
		if rel, ok := strings.CutPrefix(path, top); ok && fspath.Inside(s.cfg.Workspace, path) {
			attributes = fmt.Appendf(attributes, "\"%[1]s\" -diff\n\"%[1]s/**\" -diff\n", literal.Replace(rel))
		}
	}
	if top == "" || attributes == nil {
		return nil
	}
	path, err := s.sharedFile(attributes)
	j.env.addGitSetting("core.attributesFile", path)
	j.view.readable = append(j.view.readable, path)
	return err
}
