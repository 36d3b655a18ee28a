package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/fspath"
)

// The runner's variables that commands get. Those of locations name files that must be visible too.
const (
	locations = `PATH HOME XDG_CONFIG_HOME XDG_DATA_HOME
		SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT
		GOROOT GOPATH GOMODCACHE GOENV CARGO_HOME RUSTUP_HOME
		NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL PLAYWRIGHT_BROWSERS_PATH
		VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH PYTHONHOME PYTHONUSERBASE
		JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT
		ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKROOT DEVELOPER_DIR
		LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH LOCALE_ARCHIVE`
	settings = `USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES LC_NUMERIC LC_TIME TZ CI
		GOFLAGS GOTOOLCHAIN GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB CGO_ENABLED CC CXX
		RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION`
	proxySettings = `HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy`
)

// Nobody is there to answer a prompt, close an editor or page through output.
const unattended = `TERM=dumb NO_COLOR=1 PAGER=cat GIT_PAGER=cat MANPAGER=cat EDITOR=false VISUAL=false GIT_EDITOR=false
	GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GCM_INTERACTIVE=never SSH_ASKPASS_REQUIRE=never GH_PROMPT_DISABLED=1
	DEBIAN_FRONTEND=noninteractive PIP_NO_INPUT=1 PIP_DISABLE_PIP_VERSION_CHECK=1
	npm_config_update_notifier=false COREPACK_ENABLE_DOWNLOAD_PROMPT=0`

type variables map[string]string

func parseVariables(pairs []string) variables {
	env := make(variables, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

func (env variables) list() []string {
	pairs := make([]string, 0, len(env))
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// inherit copies the runner's variables, unless they hold a login.
func (env variables) inherit(names string) {
	for name := range strings.FieldsSeq(names) {
		if value, ok := os.LookupEnv(name); ok && !holdsLogin(name, value) {
			env[name] = value
		}
	}
}

func holdsLogin(name, value string) bool {
	isAddress := strings.Contains(value, "://") || strings.HasSuffix(strings.ToUpper(name), "PROXY")
	return isAddress && strings.Contains(value, "@")
}

func (s *Sandbox) environment(cmd Command, j *job) variables {
	env := variables{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	confined := !cmd.Bare && s.confines
	if cmd.HostEnv {
		maps.Copy(env, parseVariables(os.Environ()))
	} else {
		env.inherit(locations)
		env.inherit(settings)
		env["TMPDIR"] = s.TempDir()
		if j.open || !confined {
			env.inherit(proxySettings)
		}
	}
	maps.Copy(env, parseVariables(strings.Fields(unattended)))
	own := parseVariables(s.cfg.Env)
	if !cmd.HostEnv && (!confined || !s.canMount) {
		env.followCopies(s.cfg.Originals)
		own.followCopies(s.cfg.Originals)
	}
	// A bare command gets no private cache: confined commands could plant code in it.
	if !cmd.Bare {
		maps.Copy(env, s.pythonCaches())
		maps.Copy(env, s.survey().caches)
	}
	if confined {
		maps.Copy(env, s.goModules(j.open || j.hosts.Remote()))
	}
	env["PWD"] = j.dir
	maps.Copy(env, own)
	for _, name := range s.cfg.Unset {
		delete(env, name)
	}
	maps.Copy(env, parseVariables(cmd.Env))
	if !cmd.Bare {
		env["PATH"] = s.programsDir() + string(filepath.ListSeparator) + env["PATH"]
		if s.redirectsPython() { // an empty entry would stand for the current folder
			env["PYTHONPATH"] = strings.TrimSuffix(s.programsDir()+":"+env["PYTHONPATH"], ":")
		}
		if s.survey().foreign {
			env.addGitSetting("safe.directory", "*")
		}
	}
	if confined {
		// The task's own options, such as a heap size, add to these.
		if repository := s.survey().caches["MAVEN_OPTS"]; env["MAVEN_OPTS"] != repository {
			env.prependOption("MAVEN_OPTS", repository)
		}
		if !s.canMount { // so /tmp is the host's, and read-only
			env.addJavaProperties("java.io.tmpdir=" + s.TempDir())
		}
	}
	env.pinToolchains()
	return env
}

// pinToolchains keeps toolchains findable for a command with a home of its own.
func (env variables) pinToolchains() {
	home := os.Getenv("HOME")
	if env["HOME"] == home {
		return
	}
	usual := variables{"GOPATH": "go", "CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
	for name, folder := range usual {
		if path := filepath.Join(home, folder); env[name] == "" && fspath.IsDir(path) {
			env[name] = path
		}
	}
}

func toolLocations() []string {
	paths := []string{userGoCache(), mavenRepository(), gradleHome()}
	for name := range strings.FieldsSeq(locations) {
		paths = append(paths, filepath.SplitList(os.Getenv(name))...)
	}
	// A toolchain that was unpacked in a temp folder needs what lies beside its bin.
	for _, path := range filepath.SplitList(os.Getenv("PATH")) {
		if prefix, ok := strings.CutSuffix(path, "/bin"); ok && fspath.InsideAny([]string{"/tmp", "/var/tmp"}, prefix) {
			paths = append(paths, prefix)
		}
	}
	return paths
}

// addGitSetting overrides git's configuration files, in every repository.
func (env variables) addGitSetting(key, value string) {
	n, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
	env["GIT_CONFIG_KEY_"+strconv.Itoa(n)] = key
	env["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = value
}

// useProxy points an environment at the proxy.
func (env variables) useProxy(address string) {
	for name := range strings.FieldsSeq(proxySettings) {
		env[name] = "http://" + address
	}
	env["NO_PROXY"] = "localhost,127.0.0.1,::1"
	env["no_proxy"], env["NODE_USE_ENV_PROXY"] = env["NO_PROXY"], "1"
	// Without this, Maven 3.9 ignores Java's proxy.
	env.prependOption("MAVEN_OPTS", "-Daether.connector.http.useSystemProperties=true")
}
