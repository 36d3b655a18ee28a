package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/past"
	"agentrun/runner/internal/rows"
	"agentrun/runner/task"
)

// The parts of a suite. Each item has a folder, named by its id, with the last three.
const (
	itemsFile   = "items.jsonl"
	droppedFile = "dropped.jsonl"
	testsDir    = "tests"
	startDir    = "start"
	fixFile     = "fix.patch"
)

const (
	maxItems   = 10_000
	maxIDBytes = 80
)

// item is one problem of a suite.
type item struct {
	id     string
	line   int
	vars   map[string]string
	source task.Workspace // a repository and a commit, or without a ref a plain folder
	tests  string         // the folder to lay over the copy, if it has one
	checks []task.Command // nil: the task's own
	digest string         // of its start and tests folders
}

// suite is a suite as it is read.
type suite struct {
	rows.File
	dir    string // absolute
	repo   string // of the items that name none
	items  []item
	pasts  map[string]*past.Repo
	places []string // of the items' repositories
}

// readSuite reads and checks the suite in a folder, or the one whose items file path is.
func readSuite(path, repo string) (*suite, error) {
	if fspath.IsDir(path) {
		names := []string{itemsFile, "items.yaml", "items.yml", "items.csv", "items.json"}
		first := slices.IndexFunc(names, func(name string) bool { return fspath.Exists(filepath.Join(path, name)) })
		path = filepath.Join(path, names[max(first, 0)])
	}
	dir, err := fspath.Real(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	s := &suite{dir: dir, repo: repo, pasts: map[string]*past.Repo{}}
	s.File = rows.File{Path: path, Keys: []string{"id"}, Take: s.add}
	s.Read()
	for _, history := range s.pasts {
		s.places = append(s.places, history.Places()...)
		history.Close()
	}
	if s.Err() == nil && len(s.items) == 0 {
		s.Fault(0, "it has no items", "agentrun mine finds some in a repository's history")
	}
	return s, s.Err()
}

func (s *suite) add(row rows.Row) {
	if len(s.items) == maxItems {
		s.Stop(row.Line, "there are more items than the limit of 10,000", "split the suite")
		return
	}
	it := item{line: row.Line, vars: map[string]string{}}
	for _, cell := range row.Cells {
		key := rows.ColumnKey(cell.Name)
		if _, twice := it.vars[key]; twice {
			s.Fault(cell.Line, fmt.Sprintf("the key %.60q occurs twice", cell.Name), "keep one")
		} else if !cell.Unset {
			it.vars[key] = cell.Value
		}
	}
	take := func(key string) string {
		defer delete(it.vars, key)
		return strings.TrimSpace(it.vars[key])
	}
	id, base, repo, checks := take("id"), take("base"), take("repo"), take("checks")
	take("commit") // only for the reader
	if !s.checkID(row.Line, id) {
		return
	}
	it.id = id
	it.source = s.locate(it, repo, base)
	var err error
	if it.checks, err = parseChecks(checks); err != nil {
		s.Fault(row.Line, "checks: "+err.Error(),
			`write a command, or a JSON list such as [{"run": "go test -json ./...", "report": "stdout"}]`)
	}
	if tests := filepath.Join(s.dir, id, testsDir); fspath.IsDir(tests) {
		it.tests = tests
	} else if checks == "" {
		s.Fault(row.Line, "nothing would tell whether "+id+" is solved",
			"put its tests in the folder "+tests+", or give it checks")
	}
	it.digest = digestOf(filepath.Join(s.dir, id, startDir), filepath.Join(s.dir, id, testsDir))
	s.items = append(s.items, it)
}

func (s *suite) checkID(line int, id string) bool {
	if id != folderName(id) || len(id) > maxIDBytes || strings.IndexAny(id, ".-") == 0 {
		s.Fault(line, fmt.Sprintf("the id %.60q can't name a folder", id),
			fmt.Sprintf("use up to %d bytes of letters and digits, with . _ - between them", maxIDBytes))
		return false
	}
	return s.ClaimID(line, id, strings.ToLower(id))
}

// locate finds what the item starts from.
func (s *suite) locate(it item, repo, base string) task.Workspace {
	start := filepath.Join(s.dir, it.id, startDir)
	switch {
	case fspath.IsDir(start) && base+repo != "":
		s.Fault(it.line, it.id+" has both a start folder and a base or repo", "keep one of them")
		return task.Workspace{}
	case fspath.IsDir(start):
		start, _ = fspath.Real(start)
		s.places = append(s.places, start) // it may be a link that leads out of the suite
		return task.Workspace{Repo: start}
	case base == "":
		s.Fault(it.line, it.id+" has nothing to start from",
			"name a commit under base, or put its files in the folder "+start)
		return task.Workspace{}
	}
	if repo != "" && !filepath.IsAbs(repo) && !isAddress(repo) {
		repo = filepath.Join(s.dir, repo)
	}
	repo = cmp.Or(repo, s.repo)
	history, dir, err := s.open(repo)
	if err != nil {
		s.Fault(it.line, err.Error(), "name a local clone with -C, or in the item's repo")
		return task.Workspace{}
	}
	commit, err := history.Resolve(base)
	if err != nil {
		s.Fault(it.line, fmt.Sprintf("base: in %s, %v", dir, err),
			"name the suite's repository with -C; a shallow clone needs git fetch --unshallow")
	}
	return task.Workspace{Repo: dir, Ref: commit}
}

func (s *suite) open(repo string) (history *past.Repo, dir string, err error) {
	dir, err = localFolder(repo)
	if err != nil || s.pasts[dir] != nil {
		return s.pasts[dir], dir, err
	}
	history, err = past.Open(dir)
	if err == nil {
		s.pasts[dir] = history
	}
	return history, dir, err
}

func localFolder(repo string) (string, error) {
	if isAddress(repo) { // it isn't repeated, as it may hold a token
		return "", errors.New("the repository is an address, and its history must be on this machine")
	}
	if !fspath.IsDir(repo) {
		return "", fmt.Errorf("the repository %s is not a folder", repo)
	}
	return fspath.Real(repo)
}

// parseChecks reads one check or a JSON list of them. Each is a command, or a mapping such as a task's checks are.
func parseChecks(text string) ([]task.Command, error) {
	if text == "" {
		return nil, nil
	}
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		text = "[" + text + "]"
	}
	// A shell command may start with a bracket too.
	rest, bracketed := strings.CutPrefix(text, "[")
	isList := bracketed && (json.Valid([]byte(text)) || strings.HasPrefix(strings.TrimSpace(rest), "{"))
	if !isList {
		return []task.Command{{Run: text}}, nil
	}
	var list []json.RawMessage
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		return nil, err
	}
	checks := make([]task.Command, len(list))
	for i, raw := range list {
		check := &checks[i]
		if json.Unmarshal(raw, &check.Run) != nil {
			decoder := json.NewDecoder(bytes.NewReader(raw))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(check); err != nil {
				return nil, err
			}
		}
		if strings.TrimSpace(check.Run) == "" || check.Files != "" {
			return nil, fmt.Errorf("number %d must have run, and no files", i+1)
		}
	}
	if len(checks) == 0 {
		return nil, errors.New("the list is empty")
	}
	return checks, nil
}

func isAddress(repo string) bool { return strings.Contains(repo, "://") }
