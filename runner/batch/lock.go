package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"agentrun/internal/atomicfile"
	"agentrun/internal/reason"
	"agentrun/runner"
)

// claim takes the shard for this process. Shards of one count may share the folder, since no item is in two.
func (f folder) claim(own manifest) (release func(), err error) {
	if err := os.MkdirAll(f.path(stateDir), 0o755); err != nil {
		return nil, err
	}
	err = f.exclusively(func() error {
		others, err := f.manifests()
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Task != own.Task {
				return &runner.UsageError{
					Message: fmt.Sprintf("%s holds a batch of the task %q, and this task is %q", f, other.Task, own.Task),
					Hint:    "give --out a new folder, or the task that name",
				}
			}
		}
		release, err = f.lockShard(own.Shard)
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Shard.Count == own.Shard.Count {
				continue
			}
			unlock, err := f.lockShard(other.Shard)
			if err != nil {
				return err
			}
			unlock()
			if err := os.Remove(f.path(stateDir, other.Shard.fileName()+".json")); err != nil {
				return err
			}
		}
		data, _ := json.Marshal(own)
		return atomicfile.Write(f.path(stateDir, own.Shard.fileName()+".json"), append(data, '\n'), 0o644)
	})
	if err != nil && release != nil {
		release()
	}
	return release, err
}

// lockShard waits a moment, since the children of a batch that was killed may hold its lock briefly.
func (f folder) lockShard(s Shard) (unlock func(), err error) {
	for range 20 {
		unlock, err = lock(f.path(stateDir, s.fileName()+".lock"), syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return unlock, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, reason.BatchLocked.End("another batch is running in %s, as shard %s", f, s).
		WithHint("wait for it to end; only different shards of one count can share a folder")
}

// exclusively guards the files that shards share.
func (f folder) exclusively(work func() error) error {
	unlock, err := lock(f.path(stateDir, "results.lock"), 0)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// lock takes a flock, which the kernel drops if the process dies. A file system without locks counts as unlocked.
func lock(path string, flags int) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags)
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // a child between fork and exec shares the descriptor
		_ = file.Close()
	}, nil
}
