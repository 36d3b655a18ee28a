package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/fspath"
)

// A mountKind is what a command finds at a path. On one path the later kind wins.
type mountKind int

const (
	mountFresh mountKind = iota // an empty folder that lasts for one command
	mountReadable
	mountWritable
	mountReadOnly
	mountHidden
	mountSubstitute
	mountReplaced
)

// freshFolders are where other programs keep their sockets and scratch files.
var freshFolders = sync.OnceValue(func() []string { return existing("/tmp", "/var/tmp", "/run", "/var/run") })

type mounts map[string]mountKind

// above returns the kind of the nearest mount at or above path.
func (m mounts) above(path string) mountKind {
	for ; ; path = filepath.Dir(path) {
		if kind, ok := m[path]; ok {
			return kind
		} else if path == "/" {
			return mountReadable
		}
	}
}

// planMounts leaves out every mount that would change nothing: each costs time.
func planMounts(v view, sockets []string, openNetwork bool) mounts {
	m := mounts{}
	// set mounts those of the paths whose nearest mount above is of a kind in over, or all if over is empty.
	set := func(kind mountKind, paths []string, over ...mountKind) {
		for _, path := range slices.Sorted(slices.Values(paths)) {
			if len(over) == 0 || slices.Contains(over, m.above(path)) {
				m[path] = max(m[path], kind)
			}
		}
	}
	set(mountFresh, append([]string{"/dev"}, freshFolders()...))
	set(mountWritable, v.writable)
	set(mountReadOnly, v.readOnly, mountWritable)
	for _, s := range v.standIns {
		m[s.Dir] = mountHidden
		outside := func(path string) bool { return !fspath.Inside(s.Dir, path) }
		set(mountReadable, slices.DeleteFunc(slices.Clone(v.readable), outside), mountHidden)
	}
	needed := slices.Clone(v.needed)
	if openNetwork {
		needed = append(needed, existing("/etc/resolv.conf")...) // often a link into /run
	}
	set(mountReadable, without(needed, slices.Collect(maps.Keys(m))), mountFresh)
	set(mountReadable, v.readable, mountFresh)
	set(mountHidden, v.hidden, mountReadable, mountWritable, mountReadOnly)
	set(mountReadable, v.readable, mountHidden)
	set(mountHidden, sockets, mountReadable, mountWritable, mountReadOnly)
	set(mountSubstitute, slices.Collect(maps.Keys(v.substitutes)), mountReadable, mountWritable, mountReadOnly)
	for git := range v.replaced {
		// Nothing is mounted within a copy: commands could swap the mount point for a link.
		maps.DeleteFunc(m, func(path string, _ mountKind) bool { return fspath.Inside(git, path) })
		m[git] = mountReplaced
	}
	return m
}

// shareTmp makes the scratch folder fit to be /tmp. What commands need of the host's /tmp, such
// as the workspace, is mounted inside it. So that no link can lead such a mount astray, each name
// at the top is cleared of what commands put there, and gets a mount that keeps it in place.
func (m mounts) shareTmp(scratch string) error {
	for _, path := range slices.Collect(maps.Keys(m)) {
		rest, ok := strings.CutPrefix(path, systemTmp+"/")
		if !ok {
			continue
		}
		name, _, _ := strings.Cut(rest, "/")
		top, point := filepath.Join(systemTmp, name), filepath.Join(scratch, name)
		if _, mounted := m[top]; !mounted {
			m[top] = mountFresh
		}
		info, err := os.Lstat(point)
		if err == nil && (fspath.IsDir(top) && !info.IsDir() || !fspath.IsDir(top) && !info.Mode().IsRegular()) {
			if err := fspath.RemoveTree(point); err != nil {
				return err
			}
		}
		if fspath.IsDir(top) { // if bwrap made the folder, a spare would take it for a replacement
			_ = os.Mkdir(point, 0o755)
		}
	}
	return nil
}

// pins returns the writable folders above protected paths, deepest first.
// Renaming one would carry the protected path away, and free its name.
func (m mounts) pins() []string {
	var pins []string
	for path, kind := range m {
		for dir := filepath.Dir(path); kind >= mountWritable && dir != "/"; dir = filepath.Dir(dir) {
			if _, mounted := m[dir]; !mounted && m.above(dir) == mountWritable {
				pins = append(pins, dir)
			}
		}
	}
	slices.SortFunc(pins, func(a, b string) int { return cmp.Compare(b, a) })
	return slices.Compact(pins)
}

func mountOptions(v view, sockets []string, openNetwork bool) ([]string, error) {
	// Sockets in the private temp folder are those of other commands.
	sockets = slices.DeleteFunc(sockets, func(path string) bool { return fspath.Inside(filepath.Dir(v.empty), path) })
	m := planMounts(v, sockets, openNetwork)
	sharesTmp := v.scratch != "" && m.above(systemTmp) == mountFresh
	if sharesTmp {
		if err := m.shareTmp(v.scratch); err != nil {
			return nil, err
		}
	}
	options := []string{"--ro-bind", "/", "/"}
	// A folder can't be renamed while anything is mounted on it, even if later
	// mounts cover that. Covered, it doesn't split the workspace into file systems.
	for _, dir := range m.pins() {
		options = append(options, "--tmpfs", dir)
	}
	for _, path := range slices.Sorted(maps.Keys(m)) { // a folder sorts before its content
		switch kind := m[path]; {
		case path == "/dev" && kind == mountFresh:
			options = append(options, "--dev", path)
		case path == systemTmp && sharesTmp:
			options = append(options, "--bind", v.scratch, path)
		case kind == mountReplaced:
			options = append(options, "--bind", v.replaced[path], path)
		case kind == mountFresh:
			options = append(options, "--tmpfs", path)
			if path == "/run" {
				options = append(options, systemLinks()...)
			}
		case kind == mountWritable:
			options = append(options, "--bind", path, path)
		case kind == mountHidden && fspath.IsDir(path):
			options = append(options, "--perms", "0555", "--tmpfs", path) // cheaper than a read-only remount
		case kind == mountHidden:
			options = append(options, "--ro-bind", v.empty, path)
		case kind == mountSubstitute:
			options = append(options, "--ro-bind", v.substitutes[path], path)
		default:
			options = append(options, "--ro-bind", path, path)
		}
	}
	for _, s := range v.standIns {
		options = append(options, s.linkOptions(m, v)...)
	}
	for _, place := range slices.Sorted(maps.Keys(v.lent)) {
		options = append(options, "--ro-bind", v.lent[place], place)
		for _, socket := range sockets {
			if rest, ok := strings.CutPrefix(socket, v.lent[place]+"/"); ok {
				options = append(options, "--ro-bind", v.empty, filepath.Join(place, rest))
			}
		}
	}
	return append(options, "--proc", "/proc"), nil
}

// systemLinks keeps the link through which NixOS and Guix reach their programs.
func systemLinks() []string {
	const link = "/run/current-system"
	if target, err := os.Readlink(link); err == nil {
		return []string{"--symlink", target, link}
	}
	return nil
}
