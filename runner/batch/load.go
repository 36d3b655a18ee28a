package batch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitremote"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// Is reports whether dir holds a batch, or at least run folders.
func Is(dir string) bool {
	f := folder(dir)
	return !fspath.Exists(f.path(runlog.EventsFile)) && (fspath.Exists(f.path(stateDir)) || len(f.runs()) > 0)
}

// Load reads the batch in dir, and names the shards that it lacks. It goes by the run folders:
// where shards' folders were copied together, results.jsonl is only the last one's.
func Load(dir string) (items []report.Item, missing []Shard, err error) {
	f := folder(dir)
	manifests, err := f.manifests()
	if err != nil {
		return nil, nil, err
	}
	var all []listed
	present := map[Shard]bool{}
	for _, m := range manifests {
		all = append(all, m.Items...)
		present[m.Shard] = true
	}
	slices.SortStableFunc(all, func(a, b listed) int { return cmp.Compare(a.Position, b.Position) })
	for _, id := range f.runs() {
		// One that its shard doesn't list has been taken out of the items file.
		if !slices.ContainsFunc(manifests, func(m manifest) bool { return m.Shard.owns(id) }) {
			all = append(all, listed{ID: id})
		}
	}
	seen := map[string]bool{}
	for _, it := range all {
		if !seen[it.ID] {
			item := f.item(it.ID)
			item.Variant = it.Variant
			items = append(items, item)
			seen[it.ID] = true
		}
	}
	for index := 1; len(manifests) > 0 && index <= manifests[0].Shard.Count; index++ {
		if shard := (Shard{index, manifests[0].Shard.Count}); !present[shard] {
			missing = append(missing, shard)
		}
	}
	return items, missing, nil
}

// runs lists the ids that have a run folder.
func (f folder) runs() (ids []string) {
	for _, name := range fspath.Names(f.path()) {
		if fspath.Exists(f.path(name, runlog.EventsFile)) {
			ids = append(ids, name)
		}
	}
	return ids
}

func (f folder) item(id string) report.Item {
	if fspath.Exists(f.path(id, runlog.EventsFile)) {
		return f.withDetails(report.Item{ID: id, Dir: f.path(id), Result: resultOf(f.path(id))})
	}
	result, _ := readNote[event.Result](f, unstartedDir, id) // without it, only the reason is missing
	return f.withDetails(report.Item{ID: id, Result: result})
}

// maxListedVar is the most of a variable's value that results repeat. The run's log has all of it.
const maxListedVar = 1000

// withDetails adds what the item was run for, as its log has it with secrets masked, and its pull request.
func (f folder) withDetails(item report.Item) report.Item {
	if pull, ok := readNote[report.Published](f, publishedDir, item.ID); ok {
		item.Published = []report.Published{pull}
	}
	_, stored, err := readStart(f.path(item.ID))
	if err != nil {
		return item
	}
	item.Repo, item.Vars = gitremote.WithoutCredentials(stored.Workspace.Repo), stored.Vars
	for name, value := range item.Vars {
		if cut := fmt.Sprintf("%.*s", maxListedVar, value); cut != value {
			item.Vars[name] = cut + "…"
		}
	}
	return item
}

// resultOf returns how the run in dir stands. Until it has a result.json it is running or interrupted.
func resultOf(dir string) event.Result {
	result, err := runlog.ReadResult(dir)
	if err == nil {
		return result
	}
	if run, err := runlog.Load(dir); err == nil {
		result = run.Result
	} else {
		result.Reason = fmt.Sprintf("its log can't be read: %v", err)
	}
	result.Status = event.Interrupted
	if runlog.Live(dir) {
		result.Status, result.Reason = runlog.Running, ""
	}
	return result
}

// spent adds up the cost of every run of the shard's ids, also those set aside or no longer listed.
func (f folder) spent(shard Shard) (costUSD float64) {
	add := func(id, dir string) {
		if shard.owns(id) {
			costUSD += *cmp.Or(resultOf(dir).Usage.CostUSD, new(0.0))
		}
	}
	for _, id := range f.runs() {
		add(id, f.path(id))
	}
	earlier, _ := fs.Glob(os.DirFS(f.path(stateDir, earlierDir)), "*/*") // ID/RUN
	for _, name := range earlier {
		add(path.Dir(name), f.path(stateDir, earlierDir, name))
	}
	return costUSD
}
