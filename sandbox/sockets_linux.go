package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

// A socketFinder lists the host's Unix sockets. A read-only mount doesn't keep
// a command from connecting to one, so each has to be covered.
type socketFinder struct {
	mu       sync.Mutex
	mounted  []string            // from another network namespace, as Docker's is in a container
	relative map[string][]string // by inode: where a socket that was bound by a relative name may be
}

func (f *socketFinder) find() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.relative == nil {
		f.mounted, f.relative = mountedSockets(), map[string][]string{}
	}
	paths := slices.Clone(f.mounted)
	folders := sync.OnceValue(workingFolders)
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		// Num RefCount Protocol Flags Type St Inode Path
		fields := strings.Fields(line)
		if len(fields) < 8 || fields[0] == "Num" {
			continue
		}
		const streamType, connected = "0001", "03"
		inode := fields[6]
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+fields[5]+" ")
		name = strings.TrimPrefix(strings.TrimLeft(name, " "), inode+" ")
		switch {
		case name == "" || name[0] == '@' || fields[4] == streamType && fields[5] == connected:
		case name[0] == '/':
			paths = append(paths, name)
		default:
			if _, known := f.relative[inode]; !known {
				f.relative[inode] = socketsNamed(name, folders())
			}
			paths = append(paths, f.relative[inode]...)
		}
	}
	return existing(slices.DeleteFunc(paths, func(path string) bool { return !isSocket(path) })...)
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

func socketsNamed(name string, folders []string) []string {
	var paths []string
	for _, folder := range folders {
		if path := filepath.Join(folder, name); isSocket(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func workingFolders() []string {
	var folders []string
	for _, pid := range fspath.Names("/proc") {
		if folder, err := os.Readlink("/proc/" + pid + "/cwd"); err == nil {
			folders = append(folders, folder)
		}
	}
	return xslices.SortedSet(folders)
}

func mountedSockets() []string {
	var paths []string
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	table, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(table)) {
		// ID Parent Device Root MountPoint. A whole file system is no socket, and may be slow to ask.
		if fields := strings.Fields(line); len(fields) > 4 && fields[3] != "/" {
			if path := unescape.Replace(fields[4]); isSocket(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
