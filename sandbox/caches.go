package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installedInCache are the folders of ~/.cache that hold what setup installed, not what can be rebuilt.
const installedInCache = `ms-playwright puppeteer Cypress node node-gyp prisma deno pypoetry pre-commit huggingface torch`

func (s *Sandbox) cacheDir(name string) string { return filepath.Join(s.TempDir(), ".cache", name) }

// redirectCaches points each cache at the private folder, unless its usual place is writable.
func (s *Sandbox) redirectCaches() variables {
	home := os.Getenv("HOME")
	usual := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	env := variables{}
	redirect := func(name, place, private string) bool {
		if env[name] = place; filepath.IsAbs(place) && inAny(s.cfg.Write, resolve(place)) {
			return false
		}
		env[name] = s.cacheDir(private)
		return true
	}
	redirect("npm_config_cache", cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(home, ".npm")), "npm")
	redirect("CCACHE_DIR", cmp.Or(os.Getenv("CCACHE_DIR"), filepath.Join(usual, "ccache")), "ccache")
	if redirect("XDG_CACHE_HOME", usual, "") && os.MkdirAll(s.cacheDir(""), 0o700) == nil {
		entries, _ := os.ReadDir(usual)
		for _, entry := range entries {
			path := filepath.Join(usual, entry.Name())
			if slices.Contains(strings.Fields(installedInCache), entry.Name()) || inAny(s.cfg.Write, resolve(path)) {
				_ = os.Symlink(path, s.cacheDir(entry.Name())) // without it the tool starts cold
			}
		}
	}
	shared := userGoCache()
	if redirect("GOCACHE", shared, "go-build") && isDir(shared) && parseVariables(s.cfg.Env)["GOCACHE"] == "" {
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
	if !canDownload && !s.modulesMoved.Load() || !s.isGoProject() || parseVariables(s.cfg.Env)["GOPATH"] != "" {
		return nil
	}
	gopath, _, _ := strings.Cut(cmp.Or(goSetting("GOPATH"), filepath.Join(os.Getenv("HOME"), "go")), ":")
	shared := resolve(cmp.Or(goSetting("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod")))
	env := variables{"GOPATH": gopath, "GOMODCACHE": shared}
	if !inAny(s.writable(), resolve(filepath.Join(gopath, "pkg", "sumdb"))) {
		env["GOPATH"] = s.cacheDir("go")
	}
	if !inAny(s.writable(), shared) {
		env["GOMODCACHE"] = private
		s.seedModules.Do(func() {
			s.linkDownloads(filepath.Join(shared, "cache", "download"), filepath.Join(private, "cache", "download"))
		})
	}
	s.modulesMoved.Store(true)
	return env
}

func (s *Sandbox) isGoProject() bool {
	return slices.ContainsFunc([]string{s.cfg.Workspace, s.survey().top}, func(dir string) bool {
		return dir != "" && (exists(filepath.Join(dir, "go.mod")) || exists(filepath.Join(dir, "go.work")))
	})
}

// linkDownloads saves fetching again what setup fetched. What it fails to link, go downloads.
func (s *Sandbox) linkDownloads(from, to string) {
	temp, err := os.OpenRoot(s.TempDir()) // earlier commands may have planted links
	if err != nil {
		return
	}
	defer func() { _ = temp.Close() }()
	to = strings.TrimPrefix(to, s.TempDir()+"/")
	_ = fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			return temp.MkdirAll(filepath.Join(to, name), 0o700)
		case entry.Name() != "list" && filepath.Ext(name) != ".lock": // which go writes in place
			_ = temp.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		}
		return nil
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
