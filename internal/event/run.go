package event

import "encoding/json"

// RunStarted is a log's first event.
type RunStarted struct {
	RunID    string          `json:"run_id"`
	Agentrun string          `json:"agentrun"` // the version that wrote the log
	Name     string          `json:"name"`
	Model    string          `json:"model"`
	Task     json.RawMessage `json:"task"` // resolved: variables filled in, flags applied
	// TaskSHA256 is a digest of Task that is the same on every machine.
	TaskSHA256 string `json:"task_sha256,omitempty"`
	// Workspace is the folder that the user named. With Isolated, the run works on a copy of it.
	Workspace  string `json:"workspace"`
	Isolated   bool   `json:"isolated,omitempty"`
	PolicyFile string `json:"policy_file,omitempty"` // the organisation's
	Scripted   bool   `json:"scripted,omitempty"`    // the replies are played, not generated
	Replay     string `json:"replay,omitempty"`      // the run folder that they come from
	CheckOnly  bool   `json:"check_only,omitempty"`  // agentrun check made the run, with no model
	Attempt    int    `json:"attempt,omitempty"`     // its number, if the run is an attempt of another
}

// RunResumed opens each later part of a run.
type RunResumed struct {
	Model      string          `json:"model"`
	Task       json.RawMessage `json:"task"` // as in RunStarted, with the flags of resume applied
	TaskSHA256 string          `json:"task_sha256,omitempty"`
	Workspace  string          `json:"workspace"`
	PolicyFile string          `json:"policy_file,omitempty"`
	ForkedFrom string          `json:"forked_from,omitempty"` // the run that this one branched off
	Scripted   bool            `json:"scripted,omitempty"`
	Replay     string          `json:"replay,omitempty"`
}

// Copy says where an isolated run works.
type Copy struct {
	Dir      string   `json:"dir"`
	Borrowed []string `json:"borrowed,omitempty"` // the original's git objects, which the copy reads
}

// Baseline says that setup is over and changes are tracked from here on. Each part of a run has one.
type Baseline struct {
	BaseCommit string  `json:"base_commit"`
	Sandbox    Sandbox `json:"sandbox"`
	// Folder tells the workspace from a fresh checkout at the same path.
	Folder string `json:"folder"`
}

// Command is a finished command of the task's author. Event.Tool names its phase.
type Command struct {
	Name       string `json:"name"`
	Command    string `json:"command"`
	ExitCode   int    `json:"exit_code"`
	Output     string `json:"output"`
	DurationMS int64  `json:"duration_ms"`
}

// Check is one of the task's checks, finished.
type Check struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	Round   int    `json:"round"` // 1, then one more each time that the checks run
	Hidden  bool   `json:"hidden,omitempty"`
	// Subject is a digest of what was checked. A check that both fails and passes on one subject is flaky.
	Subject    string `json:"subject,omitempty"`
	Passed     bool   `json:"passed"`
	ExitCode   int    `json:"exit_code"`
	Output     string `json:"output"`
	DurationMS int64  `json:"duration_ms"`
}

// Permission is one decision of the policy, or of the sandbox's network proxy.
type Permission struct {
	Kind    string `json:"kind"` // read, write, terminal, fetch, web_search, mcp or network
	Subject string `json:"subject"`
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule"`
	// Reverted marks a change that a command had already made, and that was put back.
	Reverted bool `json:"reverted,omitempty"`
	// Action is the policy.Action that was judged, whole, for policy replay.
	Action json.RawMessage `json:"action,omitempty"`
}

// Checkpoint is a change to the workspace that was kept.
type Checkpoint struct {
	ID      string   `json:"id"` // what rollback --to and resume --from take
	Changes []Change `json:"changes"`
}

// Rollback records that the run's changes after a checkpoint were undone.
type Rollback struct {
	To        string   `json:"to"`
	Restored  []string `json:"restored,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	Kept      []string `json:"kept,omitempty"` // the folders with what it undid of an action that was cut off
}

// Warning is something that a person should know, and that doesn't end the run.
type Warning struct {
	Message string `json:"message"`
	// ContextGap marks a warning that the model didn't get all of the task's context.
	ContextGap bool `json:"context_gap,omitempty"`
}

func (*RunStarted) Type() string { return "run_started" }
func (*RunResumed) Type() string { return "run_resumed" }
func (*Copy) Type() string       { return "copy" }
func (*Baseline) Type() string   { return "baseline" }
func (*Command) Type() string    { return "command" }
func (*Check) Type() string      { return "check" }
func (*Permission) Type() string { return "permission" }
func (*Checkpoint) Type() string { return "checkpoint" }
func (*Rollback) Type() string   { return "rollback" }
func (*Warning) Type() string    { return "warning" }
