package shell

import (
	"path"
	"slices"
	"strings"
)

// folders is a set of current folders, each with a trailing slash. It is never changed in place.
type folders []string

const (
	unknownFolder = ""
	tempFolder    = "/\rtmp" // stands for $TMPDIR, the run's own; no word holds a carriage return
	maxFolders    = 16
)

func (f folders) with(more folders) folders {
	for _, dir := range more {
		if len(f) >= maxFolders {
			dir = unknownFolder
		}
		if !slices.Contains(f, dir) {
			f = append(slices.Clip(f), dir)
		}
	}
	return f
}

// locate returns the absolute paths that a name may stand for, leaving out those in the temp folder.
// sure is false if there may be others.
func (w *walker) locate(name string) (paths []string, sure bool) {
	dirs := w.dirs
	if path.IsAbs(name) {
		dirs, name = folders{"/"}, name[1:]
	} else if len(dirs) == 0 {
		dirs = w.visited // code after an exit is judged all the same
	}
	sure = true
	for _, dir := range dirs {
		if !w.spend(8 + (len(dir)+len(name))/8) {
			break
		}
		switch abs := dir + name; {
		case dir == unknownFolder:
			sure = false
		case strings.HasPrefix(abs, tempFolder):
			sure = sure && strings.HasPrefix(path.Clean(abs)+"/", tempFolder+"/")
		default:
			paths = append(paths, forDisplay(abs))
		}
	}
	return paths, sure
}

// destinations returns where changing to the folder may lead. Unless physical, ".." is undone as text, as cd does.
func (w *walker) destinations(target Word, physical bool) folders {
	if target.many || strings.Contains(target.value, hole) || !w.spend(len(target.value)/8) {
		return folders{unknownFolder}
	}
	var dirs folders
	if target.guessed {
		dirs = folders{unknownFolder}
	}
	for _, dir := range w.dirs {
		if !w.spend(len(dir) / 8) {
			break
		}
		next := dir + target.value
		switch {
		case path.IsAbs(target.value):
			next = target.value
		case dir == unknownFolder:
			next = unknownFolder
		}
		clean := strings.TrimSuffix(path.Clean(next), "/") + "/"
		if next == unknownFolder || physical && strings.Contains(next, "..") ||
			strings.HasPrefix(next, tempFolder) && !strings.HasPrefix(clean, tempFolder+"/") {
			clean = unknownFolder
		}
		dirs = dirs.with(folders{clean})
	}
	w.visited = w.visited.with(dirs)
	return dirs
}

// changeFolder follows cd, pushd and popd.
func (w *walker) changeFolder(name string, args []Word) outcome {
	options, operands, ok := optionSet{flags: "LPe"}.parse(args)
	var dirs folders
	switch {
	case !ok || len(operands) > 1:
		dirs = folders{unknownFolder}
	case len(operands) == 0 && name == "cd":
		dirs = w.destinations(Word{value: w.home, guessed: w.vars.placesChanged}, false)
	case len(operands) == 0 || operands[0].Text == "-" || name != "cd" && strings.HasPrefix(operands[0].Text, "+"):
		dirs = w.visited
	default:
		dirs = w.destinations(operands[0], options.any("P"))
	}
	if w.vars.placesChanged {
		dirs = dirs.with(folders{unknownFolder})
	}
	w.entered = w.entered.with(dirs)
	return outcome{dirs, w.dirs}
}
