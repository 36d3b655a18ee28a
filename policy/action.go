package policy

import (
	"cmp"
	"path"

	"agentrun/internal/fspath"
	"agentrun/policy/internal/shell"
)

// Zone says where a path lies.
type Zone string

// The zones.
const (
	Inside    Zone = ""          // the workspace
	Outside   Zone = "outside"   // anywhere else
	Scratch   Zone = "scratch"   // /dev/null, /dev/std* and the private temp folder
	Outputs   Zone = "outputs"   // the run's outputs/: readable, not writable
	Protected Zone = "protected" // the run folder, and the task and policy files: never written
	Concealed Zone = "concealed" // the files of hidden checks: never read or written
)

// Path is a file or folder, with symlinks resolved.
type Path struct {
	// Name is slash-separated: relative to the workspace ("." for its root) if in it, else absolute.
	Name    string `json:"name"`
	Zone    Zone   `json:"zone,omitzero"`
	Dir     bool   `json:"dir,omitzero"`
	Tracked bool   `json:"tracked,omitzero"`

	// InRepo is the name from the repository's root, if the path lies in the repository and Name is another.
	// An organisation's rules and the guards go by it, so that a task can't move them with its workspace.
	InRepo string `json:"in_repo,omitzero"`
	// Target is where a link leads, if it is the link itself that is written. Its Dir is set unless it is a file.
	Target *Path `json:"target,omitzero"`
}

// fromRoot returns the path as a workspace at the repository's root would name it.
func (p Path) fromRoot() Path {
	if p.InRepo != "" {
		p.Name, p.Zone, p.InRepo = p.InRepo, Inside, ""
	}
	return p
}

// Action is something that a tool wants to do, with every fact that is needed to judge it again later.
type Action struct {
	Kind Kind  `json:"kind"`
	Path *Path `json:"path,omitzero"` // Read, Write

	Command   string `json:"command,omitzero"`   // Terminal
	Dir       string `json:"dir,omitzero"`       // Terminal: where the line starts; absolute
	Workspace string `json:"workspace,omitzero"` // Terminal; absolute
	Home      string `json:"home,omitzero"`      // Terminal, and any path outside the workspace, for ~/ patterns
	// Files maps the absolute paths that a command line names to what they resolve to.
	Files map[string]Path `json:"files,omitzero"`

	URL  string `json:"url,omitzero"`  // Fetch
	Tool string `json:"tool,omitzero"` // MCP, as server:tool
}

// Subject is what the action is about: its path, command line, URL or tool.
func (a Action) Subject() string {
	if a.Path != nil {
		return a.Path.Name
	}
	return cmp.Or(a.Command, a.URL, a.Tool)
}

// Resolve fills Files for a Terminal action. The paths given to resolve are not cleaned,
// because a ".." after a symlink leads to the parent of the link's target.
func (a *Action) Resolve(resolve func(abs string) Path) {
	if a.Kind != Terminal {
		return
	}
	a.Files = nil
	add := func(abs string) {
		if _, done := a.Files[abs]; done {
			return
		}
		if a.Files == nil {
			a.Files = map[string]Path{}
		}
		a.Files[abs] = resolve(abs)
	}
	line := a.parse()
	for _, r := range line.Redirects {
		add(r.Path)
	}
	for _, r := range line.Removals {
		add(r.Dir)
	}
}

func (a *Action) parse() shell.Line {
	return shell.Parse(a.Command, cmp.Or(a.Dir, a.Workspace), a.Home)
}

// file returns what abs was resolved to, or else what its spelling alone says.
func (a *Action) file(abs string) Path {
	if p, ok := a.Files[abs]; ok {
		return p
	}
	abs = path.Clean(abs)
	if name, ok := fspath.Rel(a.Workspace, abs); ok {
		return Path{Name: name}
	}
	switch abs {
	case "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr":
		return Path{Name: abs, Zone: Scratch}
	}
	return Path{Name: abs, Zone: Outside}
}
