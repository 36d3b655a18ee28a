package checkpoint

import (
	"fmt"
	"path/filepath"
	"strings"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
)

// classify notes how git treats the path, so that a patch can later be written from the store alone.
// A path that the run has changed before keeps the answer that it got then.
func (t *Tracker) classify(c Change, attributes func() *gitdir.Attributes) store.Change {
	saved := store.Change{Path: c.Path, Before: c.before, After: c.after.State}
	if earlier := t.history.paths[c.Path]; earlier != nil && len(earlier.spans) > 0 && !earlier.spans[0].After.IsDir() {
		saved.EOL, saved.Unpatchable = earlier.spans[0].EOL, earlier.spans[0].Unpatchable
		return saved
	}
	_, name := filepath.Split(c.Path)
	if _, nested := t.sourceOf(c.Path); nested {
		saved.Unpatchable = "it is inside a submodule or nested repository"
	} else if fspath.HasDotGit(c.Path) || c.after.IsLink() && strings.EqualFold(name, ".gitmodules") {
		saved.Unpatchable = "git refuses this path"
	} else {
		saved.EOL, saved.Unpatchable = t.conversion(c, attributes())
	}
	return saved
}

// conversion works out what git apply will compare the patch with: the file as git would stage it.
func (t *Tracker) conversion(c Change, attributes *gitdir.Attributes) (eol, unpatchable string) {
	conversion, _ := attributes.Conversion(t.top.name(c.Path))
	onlyLinks := (c.before.IsLink() || !c.before.Exists()) && (c.after.IsLink() || !c.after.Exists())
	if conversion == (gitdir.Conversion{}) || c.before.Size > maxPatched || onlyLinks {
		return "", ""
	}
	old, _ := t.content(c.Path, c.before) // if it is lost, that is the reason given
	switch {
	case !conversion.Text || !conversion.CRLF && !gitdir.HasCRLF(old): // git apply leaves the bytes alone
	case conversion.Auto:
		eol = "auto"
	default:
		eol = "text"
	}
	filtered := "git rewrites it with " + conversion.Filter + ", which agentrun can't run"
	if !c.before.Exists() {
		if conversion.Filter == "" || conversion.Filter == "lfs" || conversion.Filter == "ident" {
			return eol, "" // these check out new content as it is
		}
		return eol, filtered
	}
	staged := t.top.entry(c.Path)
	switch {
	case t.top.Names(staged, old) && gitdir.HasCRLF(old): // git has it with its CRLF, and leaves that alone
		return "", ""
	case t.top.Names(staged, conversion.ToGit(old)):
		return eol, ""
	case conversion.Filter != "":
		return eol, filtered
	case staged == nil && gitdir.HasCRLF(old) || gitdir.HasCRLF(t.top.Staged(staged)):
		return "", ""
	}
	return eol, ""
}

// unpatchable says why a patch can't carry the change, or "".
func unpatchable(c store.Change) string {
	switch {
	case c.Unpatchable != "":
		return c.Unpatchable
	case c.Before.IsDir() || c.After.IsDir():
		return "it is a folder that can't be read"
	case max(c.Before.Size, c.After.Size) > maxPatched:
		return fmt.Sprintf("it is larger than %d MiB", maxPatched>>20)
	case c.Before.Same(c.After):
		return "only permission bits that git doesn't record have changed"
	case c.Before.Lost:
		return "no copy of its earlier content could be kept"
	case c.After.Lost:
		return "its content could not be read"
	}
	return ""
}
