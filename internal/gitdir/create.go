package gitdir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Layout is what a new git folder holds.
type Layout struct {
	Head     string
	Refs     map[string]string
	Borrowed []string // object folders
	Config   Config
	Files    map[string][]byte // such as shallow and info/exclude
}

// Layout describes a git folder that reads like this one and borrows its objects. It takes only the
// settings that decide what the files mean: no remote, credential, hook or helper.
func (r *Repo) Layout() Layout {
	layout := Layout{
		Head: r.Head(), Refs: r.Refs(), Borrowed: r.ObjectDirs(), Config: Config{}, Files: map[string][]byte{},
	}
	for key, value := range r.Config {
		switch key {
		case "core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
			"core.excludesfile", "core.attributesfile", "core.sparsecheckout", "core.sparsecheckoutcone",
			"index.sparse", "extensions.objectformat":
			layout.Config[key] = value
		default:
			if strings.HasPrefix(key, "filter.") {
				layout.Config[key] = value
			}
		}
	}
	if r.partial {
		layout.Config["extensions.partialclone"] = "origin"
	}
	for name, dir := range map[string]string{
		"shallow": r.Common, "info/exclude": r.Common, "info/attributes": r.Common, "info/sparse-checkout": r.Dir,
	} {
		if data := readSmall(filepath.Join(dir, name)); len(data) > 0 {
			layout.Files[name] = data
		}
	}
	return layout
}

// Create makes root's .git.
func Create(root string, layout Layout) error {
	files := map[string][]byte{"HEAD": []byte(layout.Head + "\n")}
	maps.Copy(files, layout.Files)
	files["config"] = []byte("[core]\n\trepositoryformatversion = 1\n\tbare = false\n")
	for _, key := range slices.Sorted(maps.Keys(layout.Config)) {
		dot := strings.LastIndexByte(key, '.')
		section, sub, nested := strings.Cut(key[:dot], ".")
		if nested {
			section += " " + Quote(sub)
		}
		files["config"] = fmt.Appendf(files["config"], "[%s]\n\t%s = %s\n", section, key[dot+1:], Quote(layout.Config[key]))
	}
	for _, name := range slices.Sorted(maps.Keys(layout.Refs)) {
		files["packed-refs"] = fmt.Appendf(files["packed-refs"], "%s %s\n", layout.Refs[name], name)
	}
	if len(layout.Borrowed) > 0 {
		files["objects/info/alternates"] = []byte(strings.Join(layout.Borrowed, "\n") + "\n")
	}
	dir := filepath.Join(root, ".git")
	for _, sub := range []string{"objects/info", "refs", "info"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o777); err != nil {
			return err
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// Quote writes a value of a configuration file.
func Quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

// WriteIndex gives a git folder that Create made its index. The entries are sorted.
func WriteIndex(root string, entries []Entry, useSHA256 bool) error {
	return os.WriteFile(filepath.Join(root, ".git", "index"), encodeIndex(entries, useSHA256), 0o666)
}
