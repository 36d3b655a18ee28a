package batch

import (
	"encoding/json"
	"os"
	"syscall"

	"agentrun/internal/atomicfile"
	"agentrun/internal/reason"
	"agentrun/runner/internal/flock"
)

// claim takes the shard for this process. Shards of one count may share the folder, since no item is in two.
func (f folder) claim(own manifest) (lock *os.File, err error) {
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
				return usage("give --out a new folder, or the task that name",
					"%s holds a batch of the task %q, and this task is %q", f, other.Task, own.Task)
			}
		}
		lock, err = f.lockShard(own.Shard)
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Shard.Count == own.Shard.Count {
				continue
			}
			theirs, err := f.lockShard(other.Shard)
			if err != nil {
				return err
			}
			_ = flock.Release(theirs)
			if err := os.Remove(f.path(stateDir, other.Shard.fileName()+".json")); err != nil {
				return err
			}
		}
		data, _ := json.Marshal(own)
		return atomicfile.Write(f.path(stateDir, own.Shard.fileName()+".json"), append(data, '\n'), 0o644)
	})
	if err != nil && lock != nil {
		_ = flock.Release(lock)
	}
	return lock, err
}

func (f folder) lockShard(s Shard) (*os.File, error) {
	lock, err := os.OpenFile(f.path(stateDir, s.fileName()+".lock"), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil || flock.Take(lock, syscall.LOCK_EX) {
		return lock, err
	}
	_ = lock.Close()
	return nil, reason.BatchLocked.End("another batch is running in %s, as shard %s", f, s).
		WithHint("wait for it to end; only different shards of one count can share a folder")
}

// exclusively guards the files that shards share.
func (f folder) exclusively(work func() error) error {
	lock, err := os.OpenFile(f.path(stateDir, "results.lock"), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer flock.Release(lock) //nolint:errcheck // nothing was written to it
	flock.Await(lock)
	return work()
}
