// Package task reads task files and an organisation's policy file. It reports
// every problem at once, with its line and the likely fix.
//
// The struct tags in this package are the file format: the parser and the JSON
// Schema are both driven by them (see field).
package task

import (
	"encoding/json"
	"time"

	"agentrun/policy"
	"agentrun/sandbox"
)

// Task is a checked task, with its variables, files and defaults filled in.
//
// Its JSON is stored in each run's log, and later versions must open it: add
// keys, but never rename one or change what its absence means.
type Task struct {
	File string            `json:"file" is:"derived"` // absolute
	Name string            `json:"name" is:"scalar" doc:"The task's name in results and reports. Default: the file's name."`
	Vars map[string]string `json:"vars,omitzero" is:"derived"`

	Prompt       string    `json:"prompt" is:"filled,prose" doc:"What to do. {{ vars.NAME }} is replaced by a variable's value."`
	Instructions string    `json:"instructions,omitzero" is:"filled,prose,empty" doc:"Added to the system prompt."`
	Context      []Context `json:"context,omitzero" is:"derived"`

	Model          Model      `json:"model,omitzero" doc:"The model, as PROVIDER/NAME or a mapping."`
	FallbackModels []Model    `json:"fallback_models,omitzero" doc:"Tried in order after a refusal or an outage."`
	Attempts       Attempts   `json:"attempts,omitzero" doc:"Tries the task from the start until one attempt passes: a count, a list of models, or a mapping."`
	Compaction     Compaction `json:"compaction,omitzero" doc:"When and how a long conversation is summarised."`
	Agent          *Agent     `json:"agent,omitzero" doc:"In place of model: another agent that speaks the Agent Client Protocol."`

	// Tools has its profiles expanded, and is nil if the file leaves it out.
	Tools   []string `json:"tools,omitzero" syntax:"tool" doc:"Tools, profiles (ask, write), MCP servers and SERVER__TOOL names. Default: write, less what the policy never allows."`
	Policy  Policy   `json:"policy,omitzero" doc:"What the model may do. Left out, it may only read the workspace."`
	Sandbox Sandbox  `json:"sandbox,omitzero" doc:"What commands are able to do."`

	Env     map[string]string `json:"env,omitzero" keys:"env" is:"scalar,empty,command" doc:"Environment variables set for commands."`
	PassEnv []string          `json:"pass_env,omitzero" syntax:"env" doc:"Environment variables passed on to commands."`
	Secrets []string          `json:"secrets,omitzero" syntax:"env" doc:"Environment variables whose values are never shown or stored."`

	Workspace Workspace `json:"workspace,omitzero" doc:"Where the task works. Default: the current folder."`
	Setup     []Command `json:"setup,omitzero" doc:"Commands that run before the baseline, outside the sandbox."`
	Install   []Command `json:"install,omitzero" doc:"Commands that install dependencies, in the sandbox: after setup, and again on the patch before the checks."`
	Prepare   []Command `json:"prepare,omitzero" doc:"Commands that run after the baseline, in the sandbox. Their changes join the patch."`
	SkipIf    *Command  `json:"skip_if,omitzero" doc:"If this command exits 0 there is nothing to do, and no model is called."`
	Finalize  []Command `json:"finalize,omitzero" doc:"Commands that run before each round of checks, such as a formatter. Their changes join the patch."`
	Checks    []Command `json:"checks,omitzero" doc:"Commands that must pass. A failure goes back to the model."`
	Tests     Tests     `json:"tests,omitzero" doc:"Which files are tests, and what a patch may do to them."`

	Verify       string          `json:"verify" enum:"auto,clean,workspace" doc:"What the checks see. auto: the baseline and the patch. clean: a fresh copy that is set up anew. workspace: the folder as the model left it. Default: auto."`
	ProjectRules bool            `json:"project_rules" doc:"Whether to load AGENTS.md and skills from the workspace. Default: true."`
	Expect       string          `json:"expect" enum:"changes,fix,no_changes,any" doc:"Whether the run must change files, or must not. fix: a test must fail without the change. Default: any."`
	OutputSchema json.RawMessage `json:"output_schema,omitzero" is:"path" doc:"A JSON Schema for the result, or the path of a file that holds one."`
	Limits       Limits          `json:"limits" doc:"When the run is stopped."`

	MCP       map[string]MCPServer `json:"mcp,omitzero" keys:"server" doc:"MCP servers, by name."`
	LSP       map[string]LSPServer `json:"lsp,omitzero" keys:"server" doc:"Language servers, by name."`
	WebSearch *WebSearch           `json:"web_search,omitzero" doc:"The service behind the web_search tool."`

	Publish *Publish `json:"publish,omitzero" doc:"What agentrun publish posts, and where."`

	// Sources are the absolute paths of the other files that the task read.
	Sources []string `json:"sources,omitzero" is:"derived"`

	// Withheld names the keys and tokens of the parts that a flag or an evaluation has replaced. They stay secret.
	Withheld []string `json:"withheld,omitzero" is:"derived"`

	// Concealed is set for a run on an item of an evaluation: the folders that may hold the item's answer.
	Concealed []string `json:"concealed,omitzero" is:"derived"`
	// ItemSHA256 is set for such a run too: a digest of what it takes from the item's folder.
	ItemSHA256 string `json:"item_sha256,omitzero" is:"derived"`
}

// Evaluated reports whether the task is one run of an evaluation.
func (t *Task) Evaluated() bool { return len(t.Concealed) > 0 }

// Context is a file or a command's output, for the first message. One field is set.
type Context struct {
	File string   `json:"file,omitzero" doc:"A text file or an image in the workspace."`
	Run  *Command `json:"run,omitzero" doc:"A command whose output is attached."`
}

// Command is a shell command of the task's author.
type Command struct {
	Name    string           `json:"name" is:"scalar" doc:"Its name in reports. Default: the command."`
	Run     string           `json:"run" is:"required,scalar,command,prose,short" doc:"The shell command. Variables arrive as $VAR_NAME and $VAR_NAME_FILE."`
	Network *sandbox.Network `json:"network,omitzero" doc:"This command's network, in place of sandbox.network."`
	Timeout Duration         `json:"timeout,omitzero" doc:"How long it may take. Default: limits.command_time."`

	Report string `json:"report,omitzero" only:"checks" doc:"Where the check says which tests ran: stdout, or a glob of files in the workspace or under $AGENTRUN_REPORTS."`
	Hidden bool   `json:"hidden,omitzero" only:"checks" doc:"The check runs once, last, and the model never hears of it."`
	Files  string `json:"files,omitzero" only:"checks" doc:"With hidden: a folder, relative to the task file, that is laid over the workspace for this check."` // absolute
}

// Tests says which files are tests, and what a patch may do to them.
type Tests struct {
	Files     []string `json:"files,omitzero" is:"scalar" doc:"Gitignore patterns of the tests, and of the checks' configuration. If the patch changes them, their old version must pass too."`
	MayRemove []string `json:"may_remove,omitzero" is:"scalar" doc:"Names of the tests that may go, or be skipped. * is any text."`
	MayChange bool     `json:"may_change,omitzero" doc:"The old tests needn't pass as they were."`
}

// Compaction says when a conversation is summarised, and by which model.
type Compaction struct {
	Threshold float64 `json:"threshold,omitzero" is:"positive" max:"1" doc:"The share of the context window at which to summarise. Default: 0.8."`
	Model     *Model  `json:"model,omitzero" doc:"The model that writes summaries. Default: the task's."`
}

// Agent is someone else's ACP agent.
type Agent struct {
	Command []string        `json:"command" is:"required,scalar,argv" doc:"The program and its arguments. No shell reads them."`
	PassEnv []string        `json:"pass_env,omitzero" syntax:"env" doc:"Environment variables that the agent gets, such as its key."`
	Network sandbox.Network `json:"network,omitzero" doc:"What the agent's process may reach, such as its provider. Default: none."`

	Mode        string   `json:"mode,omitzero" doc:"The session mode to work in. Default: the one named default, if the agent has it."`
	IdleTimeout Duration `json:"idle_timeout,omitzero" doc:"How long the agent may stay silent before the run ends. Default: 10m."`
}

// Policy is the rules, and what a denial does to the run.
type Policy struct {
	policy.Config
	OnDeny string `json:"on_deny,omitzero" enum:"continue,fail" doc:"Whether the model may try another way after a denial, or the run ends with exit 3. Default: continue."`
}

// Sandbox is what commands are able to do.
type Sandbox struct {
	Backend    string          `json:"backend,omitzero" enum:"auto,bubblewrap,landlock,seatbelt,none" doc:"What confines commands. none runs them bare. Default: auto."`
	Network    sandbox.Network `json:"network,omitzero" doc:"none (the default), all, or a list of hosts: example.com, *.example.com, localhost:5432."`
	Write      []string        `json:"write,omitzero" doc:"Paths that commands may write, beside the workspace and a private temp folder."` // as written
	BestEffort bool            `json:"best_effort,omitzero" doc:"Run even if this host can't enforce a rule, and list it in result.json."`
}

// Workspace is where the task works.
type Workspace struct {
	Path    string   `json:"path,omitzero" is:"filled" doc:"A folder, relative to the task file."` // absolute, or "" for the current folder
	Isolate bool     `json:"isolate,omitzero" doc:"Work on a copy, and leave the original untouched."`
	Ignore  []string `json:"ignore,omitzero" is:"filled,scalar" doc:"Gitignore patterns of files that are not judged, patched or rolled back."`
	Repo    string   `json:"repo,omitzero" is:"filled" doc:"In place of path: a repository to clone afresh, as an http(s) URL or a local path."`
	Ref     string   `json:"ref,omitzero" is:"filled,scalar" doc:"The branch, tag or commit of repo."`

	TokenEnv string `json:"token_env,omitzero" syntax:"env" doc:"The environment variable that holds the token for repo. Default: REPO_TOKEN."`
}

// Limits say when a run is stopped. From Tokens on, 0 is no limit.
type Limits struct {
	Steps        int      `json:"steps" is:"positive" doc:"Replies from the model. Default: 100."`
	Time         Duration `json:"time" doc:"The whole run. Default: 30m."`
	CommandTime  Duration `json:"command_time" doc:"One command. Default: 10m."`
	Repairs      int      `json:"repairs" doc:"How often failed checks go back to the model. Default: 3."`
	Tokens       int      `json:"tokens,omitzero" is:"positive" doc:"Input and output tokens of all requests."`
	CostUSD      float64  `json:"cost_usd,omitzero" is:"positive" doc:"US dollars for all requests. Every model needs a price."`
	ChangedFiles int      `json:"changed_files,omitzero" is:"positive" doc:"Files in the patch."`
	ChangedLines int      `json:"changed_lines,omitzero" is:"positive" doc:"Lines added and deleted in the patch."`
}

// MCPServer is a program to start, or a URL.
type MCPServer struct {
	Command        []string          `json:"command,omitzero" is:"scalar,argv" doc:"The server's program and arguments. It runs outside the sandbox."`
	PassEnv        []string          `json:"pass_env,omitzero" syntax:"env" doc:"With command: environment variables passed on to the server."`
	Env            map[string]string `json:"env,omitzero" keys:"env" is:"scalar,empty" doc:"With command: environment variables set for the server."`
	URL            string            `json:"url,omitzero" syntax:"url" doc:"In place of command: a streamable HTTP endpoint."`
	Headers        map[string]string `json:"headers,omitzero" keys:"header" is:"scalar" doc:"With url: HTTP headers. ${NAME} is filled from the environment."`
	StartupTimeout Duration          `json:"startup_timeout,omitzero" doc:"How long the server may take to start. Default: 30s."`
	Timeout        Duration          `json:"timeout,omitzero" doc:"How long one call may take. Default: 2m."`
}

// LSPServer is a language server.
type LSPServer struct {
	Command []string `json:"command" is:"required,scalar,argv" doc:"The server's program and arguments. It runs in the sandbox."`
	Files   []string `json:"files" is:"required" doc:"Globs of the files that it serves. One without a slash matches in any folder."`
}

// WebSearch is the service behind the web_search tool.
type WebSearch struct {
	Provider  string `json:"provider" is:"required" enum:"searxng,brave" doc:"The kind of service."`
	URL       string `json:"url,omitzero" syntax:"url" doc:"Its address. searxng needs one."`
	APIKeyEnv string `json:"api_key_env,omitzero" syntax:"env" doc:"The environment variable that holds its key. brave needs one."`
}

// Duration is written with its unit, as in 90s or 1h30m.
type Duration struct{ time.Duration }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

func defaults() Task {
	return Task{
		Compaction:   Compaction{Threshold: 0.8},
		Policy:       Policy{OnDeny: "continue"},
		Sandbox:      Sandbox{Backend: "auto"},
		Verify:       "auto",
		ProjectRules: true,
		Expect:       "any",
		Limits: Limits{
			Steps: 100, Time: Duration{30 * time.Minute}, CommandTime: Duration{10 * time.Minute}, Repairs: 3,
		},
	}
}

// document is a task as its file spells it.
type document struct {
	Task
	SchemaPath string              `json:"$schema" doc:"For editors: where this file's JSON Schema is."`
	Variables  map[string]variable `json:"vars" keys:"variable" doc:"Variables, set with --var NAME=VALUE: a default, or {default, required, description}."`
	PromptFile string              `json:"prompt_file" doc:"In place of prompt: a file that holds it, relative to the task file."`
	Attached   []contextEntry      `json:"context" doc:"Files and commands' output, attached to the first message."`
}

// contextEntry lets a command's settings stand beside its run key, as in the other lists.
type contextEntry struct {
	Context
	Name    string           `json:"name" is:"scalar" doc:"With run: its name in reports."`
	Network *sandbox.Network `json:"network" doc:"With run: its network, in place of sandbox.network."`
	Timeout Duration         `json:"timeout" doc:"With run: how long it may take."`
}

type variable struct {
	Default     string `json:"default" is:"scalar,empty,literal,prose,short" doc:"The value when none is given."`
	Required    bool   `json:"required" doc:"The run doesn't start without a value."`
	Description string `json:"description" is:"empty,literal" doc:"What the variable is for."`
}
