package event

// The phases in which the commands of the task's author run. A phase stands in Event.Tool, as a tool's name does for a call.
const (
	PhaseSetup   = "setup"
	PhasePrepare = "prepare"
	PhaseSkipIf  = "skip_if"
	PhaseContext = "context"
	PhaseChecks  = "checks"
)
