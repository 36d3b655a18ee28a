package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
)

// installedInCache are the folders of ~/.cache that hold what setup installed, not what can be rebuilt.
const installedInCache = `ms-playwright puppeteer Cypress node node-gyp prisma deno
	pypoetry pre-commit huggingface torch`

func (s *Sandbox) cacheDir(name string) string { return filepath.Join(s.TempDir(), ".cache", name) }

// staysInPlace reports whether the task lets commands write a cache where it usually is.
func (s *Sandbox) staysInPlace(cache string) bool {
	return filepath.IsAbs(cache) && fspath.InsideAny(s.cfg.Write, resolve(cache))
}

// redirectCaches points each cache at the private folder, unless its usual place is writable.
func (s *Sandbox) redirectCaches(top string) variables {
	home := os.Getenv("HOME")
	usual := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	env := variables{}
	redirect := func(name, place, private string) bool {
		if s.staysInPlace(place) {
			env[name] = place
			return false
		}
		env[name] = s.cacheDir(private)
		return true
	}
	redirect("npm_config_cache", cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(home, ".npm")), "npm")
	redirect("CCACHE_DIR", cmp.Or(os.Getenv("CCACHE_DIR"), filepath.Join(usual, "ccache")), "ccache")
	if redirect("XDG_CACHE_HOME", usual, "") && os.MkdirAll(s.cacheDir(""), 0o700) == nil {
		for _, name := range fspath.Names(usual) {
			path := filepath.Join(usual, name)
			if slices.Contains(strings.Fields(installedInCache), name) || s.staysInPlace(path) {
				_ = os.Symlink(path, s.cacheDir(name)) // without it the tool starts cold
			}
		}
	}
	maps.Copy(env, s.mavenCaches(top))
	maps.Copy(env, s.gradleCaches(top))
	shared := userGoCache()
	if redirect("GOCACHE", shared, "go-build") && fspath.IsDir(shared) && parseVariables(s.cfg.Env)["GOCACHE"] == "" {
		// The go command splits this at spaces, and knows quotes but no escapes.
		words := []string{executable(), helperFlag, helperGoCache, resolve(shared), env["GOCACHE"]}
		if !strings.Contains(strings.Join(words, ""), `"`) {
			env["GOCACHEPROG"] = `"` + strings.Join(words, `" "`) + `"`
		}
	}
	return env
}

// pythonCaches keeps Python's tools from littering the workspace.
func (s *Sandbox) pythonCaches() variables {
	return variables{
		"PYTHONPYCACHEPREFIX": s.cacheDir("python"),
		"PYTEST_ADDOPTS":      "-o 'cache_dir=" + strings.ReplaceAll(s.cacheDir("pytest"), "'", `'"'"'`) + "'",
		"MYPY_CACHE_DIR":      s.cacheDir("mypy"),
		"RUFF_CACHE_DIR":      s.cacheDir("ruff"),
	}
}

// goModules gives a Go project a module cache that it can add to, from the first
// command on that could download. Until then it uses the user's, read-only.
func (s *Sandbox) goModules(canDownload bool) variables {
	private := s.cacheDir("go/pkg/mod")
	s.seedModules.Lock()
	defer s.seedModules.Unlock()
	moved := fspath.IsDir(s.cacheDir("go")) // not remembered, since the caller may put the temp folder back as it was
	if !canDownload && !moved || !s.isGoProject() || parseVariables(s.cfg.Env)["GOPATH"] != "" {
		return nil
	}
	gopath, _, _ := strings.Cut(cmp.Or(goSetting("GOPATH"), filepath.Join(os.Getenv("HOME"), "go")), ":")
	shared := resolve(cmp.Or(goSetting("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod")))
	env := variables{"GOPATH": gopath, "GOMODCACHE": shared}
	if !s.isWritable(resolve(filepath.Join(gopath, "pkg", "sumdb"))) {
		env["GOPATH"] = s.cacheDir("go")
	}
	if !s.isWritable(shared) {
		env["GOMODCACHE"] = private
	}
	if env["GOMODCACHE"] == private && !moved {
		const downloads = "cache/download"
		s.mirror(filepath.Join(shared, downloads), filepath.Join(private, downloads), func(name string) mirroring {
			if filepath.Base(name) == "list" { // which go writes in place
				return leaveOut
			}
			return linkUnlessLock(name)
		})
	}
	return env
}

func (s *Sandbox) isGoProject() bool {
	return slices.ContainsFunc([]string{s.cfg.Workspace, s.survey().top}, func(dir string) bool {
		return dir != "" && (exists(filepath.Join(dir, "go.mod")) || exists(filepath.Join(dir, "go.work")))
	})
}

func userGoCache() string {
	cache, _ := os.UserCacheDir()
	return cmp.Or(goSetting("GOCACHE"), filepath.Join(cache, "go-build"))
}

// goSetting is go env NAME without the default, and without starting a program.
func goSetting(name string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	config, _ := os.UserConfigDir()
	data, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go", "env")))
	return parseVariables(strings.Split(string(data), "\n"))[name]
}
