package event

// The phases in which the commands of the task's author run.
// A phase stands in Event.Tool, as a tool's name does for a call.
const (
	PhaseSetup    = "setup"
	PhaseInstall  = "install"
	PhasePrepare  = "prepare"
	PhaseSkipIf   = "skip_if"
	PhaseContext  = "context"
	PhaseFinalize = "finalize"
	PhaseChecks   = "checks"

	// In these a check runs for comparison, and is logged as a Command.
	PhaseBefore     = "before"      // on the baseline
	PhaseOldTests   = "old_tests"   // on the patch, with the baseline's version of the tests
	PhaseWithoutFix = "without_fix" // on the baseline, with the patch's version of the tests
	PhaseAsLeft     = "as_left"     // on the workspace, with what the patch doesn't carry
	PhaseAgain      = "again"       // on the patch once more, since it failed there earlier
)
