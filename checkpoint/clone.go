package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/gitremote"
	"agentrun/internal/past"
)

const maxTreeDepth = 256

// Clone checks out ref (a branch, tag or commit; "" for the default branch) into dst, which is empty or
// missing. url is a local path, whose objects are borrowed, or an http or https address. Credentials
// in it are used, and never stored.
func Clone(ctx context.Context, url, ref, dst string) (Copied, error) {
	if err := makeEmpty(dst); err != nil {
		return Copied{}, err
	}
	var origin gitdir.Layout
	var err error
	switch scheme, _, remote := strings.Cut(url, "://"); {
	case remote && (scheme == "http" || scheme == "https"):
		origin, err = gitdir.Fetch(ctx, url, ref, dst)
	case remote && scheme != "file":
		err = fmt.Errorf("can't clone over %s: use an https address or a local path", scheme)
	default:
		origin, err = localOrigin(strings.TrimPrefix(url, "file://"))
	}
	if err != nil {
		return Copied{}, err
	}
	layout := gitdir.Layout{Refs: map[string]string{}, Borrowed: origin.Borrowed, Files: origin.Files}
	layout.Head = "ref: refs/heads/main" // for now: the objects must be readable before ref can be resolved
	if err := gitdir.Create(dst, layout); err != nil {
		return Copied{}, err
	}
	repo := gitdir.At(dst, false)
	defer repo.Close()
	branch, commit, err := repo.ResolveRef(origin, ref)
	if err != nil {
		return Copied{}, err
	}
	for name, id := range origin.Refs {
		if short, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			layout.Refs["refs/remotes/origin/"+short] = id
		} else if strings.HasPrefix(name, "refs/tags/") {
			layout.Refs[name] = id
		}
	}
	layout.Head = commit
	if branch != "" {
		layout.Head, layout.Refs[branch] = "ref: "+branch, commit
	}
	if err := gitdir.Create(dst, layout); err != nil {
		return Copied{}, err
	}
	return Copied{Dir: dst, Borrowed: origin.Borrowed}, checkout(ctx, dst)
}

// CloneAlone checks out ref of the local repository that holds dir into dst, which is empty or missing. The clone
// has that commit's objects and no others, and nothing in it names the repository that it came from.
func CloneAlone(ctx context.Context, dir, ref, dst string) (Copied, error) {
	source, err := past.Open(dir)
	if err != nil {
		return Copied{}, err
	}
	defer source.Close()
	if err := makeEmpty(dst); err != nil {
		return Copied{}, err
	}
	if err := source.CopyCommit(ctx, ref, dst); err != nil {
		return Copied{}, err
	}
	if err := checkout(ctx, dst); err != nil {
		return Copied{}, err
	}
	copied := Copied{Dir: filepath.Join(dst, source.Prefix())}
	if !fspath.HasNoLinks(copied.Dir) {
		return Copied{}, fmt.Errorf("the commit %.12s has no folder %s", ref, source.Prefix())
	}
	return copied, nil
}

// Resolve returns the commit that Clone would check out. If ref is the start of a commit's id, it may return just that.
func Resolve(ctx context.Context, url, ref string) (string, error) {
	if gitremote.IsHTTP(url) {
		return gitdir.ResolveRemote(ctx, url, ref)
	}
	path := strings.TrimPrefix(url, "file://")
	origin, err := localOrigin(path)
	if err != nil {
		return "", err
	}
	repo := gitdir.At(path, true)
	defer repo.Close()
	_, commit, err := repo.ResolveRef(origin, ref)
	return commit, err
}

func localOrigin(path string) (gitdir.Layout, error) {
	absolute, err := filepath.Abs(path)
	repo := gitdir.At(absolute, true)
	switch {
	case err != nil || repo == nil:
		// The path isn't repeated: a mistyped address may hold a token.
		return gitdir.Layout{}, errors.New("the repository to clone is neither the root of a local git repository " +
			"nor an http or https address (ssh is not supported)")
	case repo.SHA256:
		return gitdir.Layout{}, errors.New("can't clone a SHA-256 repository: check it out with git, and use workspace.path")
	}
	layout := repo.Layout()
	maps.DeleteFunc(layout.Files, func(name string, _ []byte) bool { return name != "shallow" })
	return layout, nil
}

// checkout writes the files of HEAD's commit, and the index.
func checkout(ctx context.Context, root string) error {
	entries, err := writeFiles(ctx, root, everything())
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b gitdir.Entry) int { return strings.Compare(a.Path, b.Path) })
	return gitdir.WriteIndex(root, entries, false)
}

// writeFiles writes the files of HEAD's commit that lie at, above or below the paths, and every folder, link
// and attribute file.
func writeFiles(ctx context.Context, root string, paths *pathSet) ([]gitdir.Entry, error) {
	repo := gitdir.At(root, false)
	defer repo.Close()
	commit, err := repo.ReadCommit(repo.Commit())
	if err != nil {
		return nil, err
	}
	entries, err := makeFolders(ctx, repo, commit.Tree, "")
	if err != nil {
		return nil, err
	}
	isAttributes := func(e gitdir.Entry) bool { return path.Base(e.Path) == ".gitattributes" }
	entries = slices.DeleteFunc(entries, func(e gitdir.Entry) bool {
		return paths.find(e.Path) == nil && e.Mode != unix.S_IFLNK && !isAttributes(e)
	})
	// The attribute files come first, as they say how to write the rest.
	var attributes *gitdir.Attributes
	for _, first := range []bool{true, false} {
		for i := range entries {
			e := &entries[i]
			if e.Mode == gitdir.ModeGitlink || first != isAttributes(*e) {
				continue
			}
			_, data, err := repo.Object(plumbing.Hash([]byte(e.ID)))
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return nil, fmt.Errorf("check out %s: %w", e.Path, err)
			}
			if !first && e.Mode != unix.S_IFLNK {
				conversion, _ := attributes.Conversion(e.Path)
				data = conversion.ToWorktree(data)
			}
			file := root + "/" + e.Path
			if err := create(file, withMode(0, e.Mode), false, bytes.NewReader(data)); err != nil {
				return nil, err
			}
			written, _ := statAt(unix.AT_FDCWD, file)
			e.Stat = written.indexStat()
		}
		attributes = repo.Attributes()
	}
	return entries, nil
}

// makeFolders makes a tree's folders, and returns its other entries. With every folder in place
// first, no file is written through a link.
func makeFolders(ctx context.Context, repo *gitdir.Repo, id plumbing.Hash, prefix string) ([]gitdir.Entry, error) {
	tree, err := repo.Tree(id)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, fmt.Errorf("read the folder %q: %w", prefix, err)
	}
	var entries []gitdir.Entry
	for _, e := range tree {
		path, mode := prefix+e.Name, uint32(e.Mode)
		isPlain := filepath.IsLocal(e.Name) && e.Name != "." && !strings.Contains(e.Name, "/")
		if !isPlain || fspath.HasDotGit(e.Name) || strings.Count(prefix, "/") > maxTreeDepth {
			return nil, fmt.Errorf("the repository holds the unsafe path %q", path)
		}
		if mode == unix.S_IFDIR || mode == gitdir.ModeGitlink {
			if err := os.Mkdir(repo.Root+"/"+path, 0o777); err != nil {
				return nil, err
			}
		}
		if mode != unix.S_IFDIR {
			entries = append(entries, gitdir.Entry{Path: path, ID: string(e.Hash[:]), Mode: mode})
			continue
		}
		below, err := makeFolders(ctx, repo, e.Hash, path+"/")
		if err != nil {
			return nil, err
		}
		entries = append(entries, below...)
	}
	return entries, nil
}
