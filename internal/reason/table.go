package reason

import "agentrun/internal/event"

// A released code keeps its spelling and its status. A new one also needs a row in docs/troubleshooting.md.

const environment = event.EnvironmentError

// The run had nothing to do: exit 0.
var SkipIf = define("skip_if", event.Skipped, "The task's skip_if command succeeded.")

// The work is not good enough: exit 1.
var (
	ChecksFailed       = define("checks_failed", event.Failed, "A check, install or finalize fails on the patch.")
	HiddenChecksFailed = define("hidden_checks_failed", event.Failed, "A hidden check fails.")
	NotInPatch         = define("not_in_patch", event.Failed, "The work depends on files that no patch carries.")
	AlteredByChecks    = define("altered_by_checks", event.Failed, "The checks pass only after rewriting the patch.")
	TestsLost          = define("tests_lost", event.Failed, "Tests of the baseline no longer run.")
	TestsChanged       = define("tests_changed", event.Failed,
		"The baseline's tests fail on the patched code, or don't all run on it.")
	NotReproduced     = define("not_reproduced", event.Failed, "No test fails without the fix.")
	Flaky             = define("flaky", event.Failed, "A check both failed and passed on one patch.")
	NoChanges         = define("no_changes", event.Failed, "The task expects a change, and there is none.")
	UnexpectedChanges = define("unexpected_changes", event.Failed, "The task expects no change, and there is one.")
	NoOutput          = define("no_output", event.Failed, "No submitted result fits output_schema.")
	GaveUp            = define("gave_up", event.Failed, "The model said that it can't do the task.")
	CallAsText        = define("call_as_text", event.Failed, "The model writes its tool calls as text.")
)

// An action, a patch or a run folder is refused: exit 3.
var (
	Denied      = define("denied", event.Denied, "The policy denies an action or a patch.")
	UnsafePatch = define("unsafe_patch", event.Denied, "The patch is malformed, or reaches where none may.")
	WrongHash   = define("wrong_hash", event.Denied, "The patch is not the one that the run wrote.")
	BadRun      = define("bad_run", event.Denied, "The run folder is incomplete or damaged.")
	RunFailed   = define("run_failed", event.Denied, "The run to apply or publish did not succeed.")
)

// A limit is reached: exit 4.
var (
	MaxSteps         = define("max_steps", event.Limit, "The model has taken limits.steps.")
	MaxTime          = define("max_time", event.Limit, "The run has taken limits.time.")
	MaxTokens        = define("max_tokens", event.Limit, "The next request would pass limits.tokens.")
	MaxCost          = define("max_cost", event.Limit, "The next request would pass limits.cost_usd.")
	MaxBatchCost     = define("max_batch_cost", event.Limit, "The batch's budget is spent.")
	MaxChangedFiles  = define("max_changed_files", event.Limit, "The patch passes limits.changed_files.")
	MaxChangedLines  = define("max_changed_lines", event.Limit, "The patch passes limits.changed_lines.")
	Stuck            = define("stuck", event.Limit, "The model repeats itself, or says nothing.")
	ContextExhausted = define("context_exhausted", event.Limit, "Even a compacted request is too long.")
	AgentLimit       = define("agent_limit", event.Limit, "A hosted agent met a limit of its own.")
	AgentOutput      = define("agent_output", event.Limit, "A hosted agent's output has no end.")
)

// The model or a hosted agent fails: exit 5. The first eight are the values of model.Class.
var (
	Authentication   = define("authentication", event.ProviderError, "The provider rejects the key.")
	KeyCommandFailed = define("key_command_failed", event.ProviderError, "api_key_command gave no key.")
	Billing          = define("billing", event.ProviderError, "The account has no credit.")
	BadRequest       = define("bad_request", event.ProviderError, "The provider rejects the request.")
	RateLimited      = define("rate_limited", event.ProviderError, "The rate limit outlasted every retry.")
	Unavailable      = define("unavailable", event.ProviderError, "The provider is down, or unreachable.")
	BrokenStream     = define("broken_stream", event.ProviderError, "Replies stall, or arrive damaged.")
	ContextOverflow  = define("context_overflow", event.ProviderError, "Even doctor's request is too long.")
	NoToolCalls      = define("no_tool_calls", event.ProviderError, "The model called no tool for doctor.")
	AgentAuth        = define("auth", event.ProviderError, "A hosted agent wants a login.")
	AgentError       = define("agent_error", event.ProviderError, "A hosted agent answered with an error.")
	AgentCrashed     = define("agent_crashed", event.ProviderError, "A hosted agent exited or hung up.")
	AgentIdle        = define("agent_idle", event.ProviderError, "A hosted agent fell silent.")
	AgentProtocol    = define("agent_protocol", event.ProviderError, "A hosted agent breaks the protocol.")
)

// The model declines: exit 6.
var Refusal = define("refusal", event.Refused, "The model and every fallback refused.")

// The machine, or one of the task's own commands, is at fault: exit 7.
var (
	NoSandbox       = define("no_sandbox", environment, "No sandbox works on this host.")
	NotEnforceable  = define("not_enforceable", environment, "The sandbox can't enforce the task.")
	SandboxFailed   = define("sandbox_failed", environment, "The sandbox could not start.")
	SetupFailed     = define("setup_failed", environment, "A setup command failed.")
	InstallFailed   = define("install_failed", environment, "An install command failed.")
	PrepareFailed   = define("prepare_failed", environment, "A prepare command failed.")
	ContextFailed   = define("context_failed", environment, "A context file can't be attached.")
	ProgramMissing  = define("program_missing", environment, "A command's program is missing.")
	MCPFailed       = define("mcp_failed", environment, "An MCP server did not start.")
	AgentMissing    = define("agent_missing", environment, "A hosted agent is not installed.")
	AgentNotStarted = define("agent_not_started", environment, "A hosted agent could not start.")
	AgentHome       = define("agent_home", environment, "A hosted agent's home can't be made.")
	AgentMode       = define("agent_mode", environment, "A hosted agent has no such mode.")
	AgentNoImages   = define("agent_no_images", environment, "A hosted agent takes no images.")
	WorkspaceLocked = define("workspace_locked", environment, "Another run is changing the workspace.")
	BatchLocked     = define("batch_locked", environment, "Another batch is using the folder.")
	RunIsLive       = define("run_is_live", environment, "The run is still going.")
	NotLive         = define("not_live", environment, "The run to steer is not going.")
	Conflict        = define("conflict", environment, "Someone else changed the same files.")
	BaseChanged     = define("base_changed", environment, "Another commit is checked out, or -C names another folder.")
	DiskFull        = define("disk_full", environment, "The disk is full.")
	RunFolder       = define("run_folder", environment, "The run folder can't be used.")
	BatchFolder     = define("batch_folder", environment, "The batch's folder can't be written.")
	SuiteFailed     = define("suite_failed", environment, "The suite's folder can't be written.")
	InitFailed      = define("init_failed", environment, "The starter task can't be written.")
	DoctorFailed    = define("doctor", environment, "Something that doctor tried failed.")
	InternalError   = define("internal_error", environment, "agentrun has a bug.")
)

// A step of agentrun's own met an error of the system: exit 7.
var (
	WorkspaceFailed  = define("workspace_failed", environment, "The workspace can't be opened.")
	LockFailed       = define("lock_failed", environment, "The workspace can't be locked.")
	CopyFailed       = define("copy_failed", environment, "The workspace can't be copied or cloned.")
	ScanFailed       = define("scan_failed", environment, "The files to hide can't be listed.")
	CheckpointFailed = define("checkpoint_failed", environment, "A change can't be recorded or undone.")
	VerifyFailed     = define("verify_failed", environment, "The place for the checks can't be made.")
	CheckFailed      = define("check_failed", environment, "A check's report file can't be set up.")
	OutputFailed     = define("output_failed", environment, "A command's output can't be saved.")
	LogFailed        = define("log_failed", environment, "The event log can't be written.")
	PatchFailed      = define("patch_failed", environment, "The patch can't be written.")
	ApplyFailed      = define("apply_failed", environment, "The patch can't be applied.")
	RollbackFailed   = define("rollback_failed", environment, "The files can't be put back.")
	ForkFailed       = define("fork_failed", environment, "The run can't be forked.")
	AttemptFailed    = define("attempt_failed", environment, "An attempt can't be started.")
	PruneFailed      = define("prune_failed", environment, "An old run can't be deleted.")
	PublishFailed    = define("publish_failed", environment, "The commit to publish can't be made.")
)

// A sound run can't be published: exit 7.
var (
	NoBase           = define("no_base", environment, "The base branch does not exist.")
	WrongBase        = define("wrong_base", environment, "The run began off the base branch.")
	FilteredFile     = define("filtered_file", environment, "A changed file needs a git filter.")
	BranchTaken      = define("branch_taken", environment, "The branch serves another purpose.")
	BranchModified   = define("branch_modified", environment, "The branch has someone else's commits.")
	PushRefused      = define("push_refused", environment, "The forge refused the push.")
	ForgeToken       = define("forge_token", environment, "The token is wrong, or lacks a right.")
	ForgeNotFound    = define("forge_not_found", environment, "The forge lacks what the task names.")
	ForgeRefused     = define("forge_refused", environment, "The forge refused a request.")
	ForgeRateLimited = define("forge_rate_limited", environment, "The forge's rate limit is reached.")
	ForgeUnavailable = define("forge_unavailable", environment, "The forge is down, or unreachable.")
)

// The run was stopped: exit 130, or 143 for SIGTERM.
var (
	SIGINT    = define("sigint", event.Cancelled, "SIGINT stopped the run.")
	SIGTERM   = define("sigterm", event.Cancelled, "SIGTERM or SIGHUP stopped the run.")
	Cancelled = define("cancelled", event.Cancelled, "An ACP client or a Go caller cancelled.")
	Outrun    = define("outrun", event.Cancelled, "Another attempt passed first.")
)

// No run started, so there is no status: exit 2.
var NotStarted = define("not_started", "", "A batch item's task or variables are wrong.")
