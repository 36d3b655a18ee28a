// Package store keeps a run's checkpoints in a bare git repository. docs/checkpoints.md has the format.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"agentrun/internal/gitdir"
)

const (
	version = "1"
	branch  = "refs/heads/main"
)

// Base describes the workspace when the run began.
type Base struct {
	Commit string // "" if there was none
	Prefix string // the workspace within its repository: empty, or ending in a slash
	SHA256 bool   // the repository's object format
}

// Store is one run's checkpoints. Only Blob, Has and Put are safe for concurrent use.
type Store struct {
	Base
	Head    plumbing.Hash // the latest commit; zero before the first
	dir     string
	pending *os.File
	intent  []byte      // as the pending file has it, up to the heartbeat
	written atomic.Bool // false while there can be no object, which saves the baseline a look for each file
}

// Create makes an empty store.
func Create(dir string, base Base) (*Store, error) {
	if gitdir.IsGitFolder(dir) {
		return nil, fmt.Errorf("%s already holds checkpoints", dir)
	}
	for _, sub := range []string{"objects/info", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o777); err != nil {
			return nil, err
		}
	}
	config := fmt.Sprintf("[core]\n\trepositoryformatversion = 0\n\tbare = true\n"+
		"[agentrun]\n\tversion = %s\n\tbase = %s\n\tprefix = %s\n\tsha256 = %t\n",
		version, gitdir.Quote(base.Commit), gitdir.Quote(base.Prefix), base.SHA256)
	// git needs both folders, and archivers drop empty or hidden things: each gets a file that git skips.
	for _, file := range [][2]string{{"objects/info/packs", "\n"}, {"refs/keep.lock", "\n"}, {"config", config}} {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o666); err != nil {
			return nil, err
		}
	}
	s := &Store{Base: base, dir: dir}
	return s, s.setRef("HEAD", "ref: "+branch)
}

// Open opens a store. The error wraps fs.ErrNotExist if Create never finished.
func Open(dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		return nil, fmt.Errorf("no checkpoints: %w", err)
	}
	if err := refuseLinks(dir); err != nil {
		return nil, err
	}
	config := gitdir.Config{}
	gitdir.ParseConfig(gitdir.ReadRules(filepath.Join(dir, "config")), func(key, value string) { config[key] = value })
	if found := config["agentrun.version"]; found != version {
		return nil, fmt.Errorf("the checkpoints in %s have format %q, and this agentrun reads format %s", dir, found, version)
	}
	s := &Store{dir: dir, Base: Base{config["agentrun.base"], config["agentrun.prefix"], config.Bool("agentrun.sha256")}}
	head, err := os.ReadFile(filepath.Join(dir, branch))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	id := string(bytes.TrimSpace(head))
	if err == nil && !plumbing.IsHash(id) {
		err = s.damaged(errors.New("bad branch"))
	}
	s.Head = plumbing.NewHash(id)
	return s, err
}

// refuseLinks keeps a store that came from elsewhere from leading a write out of itself, or a read into a pipe.
func refuseLinks(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !entry.Type().IsRegular() {
			return fmt.Errorf("the checkpoints in %s are damaged: %s is neither a file nor a folder", dir, path)
		}
		return nil // what can't be read fails when it is needed
	})
}

// Close releases the store's open file.
func (s *Store) Close() error {
	if s.pending == nil {
		return nil
	}
	file := s.pending
	s.pending = nil
	return file.Close()
}

// damaged does not wrap err, so that a missing object is never taken for a missing store.
func (s *Store) damaged(err error) error {
	return fmt.Errorf("the checkpoints in %s are damaged: %s", s.dir, err.Error())
}

// setRef stands in for go-git's, which truncates first: a kill then would lose every checkpoint.
func (s *Store) setRef(name, value string) error {
	path, content := filepath.Join(s.dir, name), []byte(value+"\n")
	if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_, err = file.Write(content) // one write of the same length can't be torn
		return errors.Join(err, file.Close())
	}
	return s.place(path, content)
}

// Append adds a record whose blobs are in the store, as far as they will ever be.
func (s *Store) Append(r Record) error {
	tree, err := s.putTree(r.Changes)
	if err != nil {
		return err
	}
	commit := fmt.Appendf(nil, "tree %s\n", tree)
	if !s.Head.IsZero() {
		commit = fmt.Appendf(commit, "parent %s\n", s.Head)
	}
	who := fmt.Sprintf("agentrun <agentrun@localhost> %d +0000", time.Now().Unix())
	id, err := s.put(plumbing.CommitObject, fmt.Appendf(commit, "author %s\ncommitter %s\n\n%s", who, who, r.message()))
	if err != nil {
		return err
	}
	err = s.setRef(branch, id.String())
	if err == nil {
		s.Head = id
	}
	return err
}

// Records returns every record, oldest first.
func (s *Store) Records() ([]Record, error) {
	var records []Record
	for id := s.Head; !id.IsZero(); {
		data, err := s.read(plumbing.CommitObject, id)
		if err != nil {
			return nil, s.damaged(err)
		}
		var commit object.Commit
		if err := commit.Decode(gitdir.Encoded(plumbing.CommitObject, data)); err != nil {
			return nil, s.damaged(err)
		}
		record, err := parseRecord(commit.Message)
		if err != nil {
			return nil, s.damaged(err)
		}
		records = append(records, record)
		if len(commit.ParentHashes) == 0 {
			break
		}
		id = commit.ParentHashes[0]
	}
	slices.Reverse(records)
	return records, nil
}
