package event

import "encoding/json"

// Result is result.json, and the run_finished event that repeats it.
type Result struct {
	Version     int             `json:"version"`
	RunID       string          `json:"run_id"`
	Task        string          `json:"task"`
	TaskSHA256  string          `json:"task_sha256,omitempty"`
	Status      Status          `json:"status"`
	ExitCode    int             `json:"exit_code"`
	ReasonCode  string          `json:"reason_code"`
	Reason      string          `json:"reason"`
	Hint        string          `json:"hint,omitempty"`
	Changed     bool            `json:"changed"`
	Verified    bool            `json:"verified"`
	Proof       *Proof          `json:"proof,omitempty"`
	Message     string          `json:"message"`
	Output      json.RawMessage `json:"output"`
	Model       string          `json:"model"`
	Steps       int             `json:"steps"`
	DurationMS  int64           `json:"duration_ms"`
	BaseCommit  string          `json:"base_commit"`
	PatchSHA256 string          `json:"patch_sha256"`
	Usage       Usage           `json:"usage"`
	Attempts    []Attempt       `json:"attempts,omitempty"`
	Changes     []Change        `json:"changes"`
	Unpatched   []Unpatched     `json:"unpatched,omitempty"`
	Altered     []string        `json:"altered_by_checks,omitempty"`
	Uncommitted []string        `json:"uncommitted,omitempty"`
	SkipIf      *Command        `json:"skip_if,omitempty"` // if it failed, with the end of its output
	ContextGaps []string        `json:"context_gaps,omitempty"`
	Checks      []CheckResult   `json:"checks"`
	Denials     []Denial        `json:"denials"`
	Sandbox     Sandbox         `json:"sandbox"`
}

// Type implements Data.
func (*Result) Type() string { return "run_finished" }

// Change is one changed file. Its path is relative to the workspace.
type Change struct {
	Path    string `json:"path"`
	Status  string `json:"status"`         // added, modified, deleted or renamed
	From    string `json:"from,omitempty"` // a renamed file's old path
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
}

// Unpatched is a change that diff.patch can't carry.
type Unpatched struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// CheckResult is how a check did in the last round.
type CheckResult struct {
	Name     string `json:"name"`
	Passed   bool   `json:"passed"`
	ExitCode int    `json:"exit_code"`
	Hidden   bool   `json:"hidden,omitempty"`
}

// Denial is one action that was refused or put back.
type Denial struct {
	Tool    string `json:"tool"`
	Subject string `json:"subject"`
	Rule    string `json:"rule"`
}

// Sandbox says what confined the run's commands.
type Sandbox struct {
	Backend     string   `json:"backend"`
	NotEnforced []string `json:"not_enforced"`
}

// AnyStaged stands in Result.Uncommitted for the files that are staged in git's index, which are not listed by name.
const AnyStaged = "."
