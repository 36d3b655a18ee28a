package checkout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/task"
)

// maxVarEnv is the size from which a variable reaches commands only as a file.
const maxVarEnv = 32 << 10

// Inputs is the folder of the files that commands may read but not change.
func (c *Checkout) Inputs() string {
	dir, _ := fspath.Real(filepath.Join(statedir.Work(c.spec.RunID), "inputs"))
	return dir
}

// commandEnv returns the task's part of each command's environment. Variables
// travel only this way, so a value can never become shell.
func (c *Checkout) commandEnv() ([]string, error) {
	if err := os.MkdirAll(c.Inputs(), 0o700); err != nil {
		return nil, err
	}
	env := Passed(c.spec.Task.PassEnv, c.spec.Task.Env, c.spec.Unset)
	for _, name := range slices.Sorted(maps.Keys(c.spec.Task.Vars)) {
		value, variable := c.spec.Task.Vars[name], task.VarEnv(name)
		file := filepath.Join(c.Inputs(), variable)
		if err := os.WriteFile(file, []byte(value), 0o600); err != nil {
			return nil, err
		}
		env = append(env, variable+"_FILE="+file)
		if len(value) < maxVarEnv && !strings.ContainsRune(value, 0) {
			env = append(env, variable+"="+value)
		}
	}
	return env, nil
}

// setupEnv also tells uv and pnpm to copy packages, unless the user has chosen. They would hard-link them
// from their caches, and a command's write to one would then leave the sandbox.
func (r Rules) setupEnv() []string {
	env := slices.Clone(r.SignedOut)
	const pnpm = "_config_package_import_method=clone-or-copy" // the prefix depends on pnpm's version
	for _, entry := range []string{"UV_LINK_MODE=copy", "npm" + pnpm, "pnpm" + pnpm} {
		if name, _, _ := strings.Cut(entry, "="); os.Getenv(name)+r.Task.Env[name] == "" {
			env = append(env, entry)
		}
	}
	return env
}

// Passed returns NAME=VALUE for the runner's variables that are named and set, then for the given ones.
func Passed(names []string, given map[string]string, never []string) []string {
	var env []string
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok && !slices.Contains(never, name) {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		env = append(env, name+"="+given[name])
	}
	return env
}
