package event

// The values of Proof.CheckedOn.
const (
	OnCopy      = "copy"      // the baseline and the patch, apart from the workspace
	OnInPlace   = "in_place"  // the same, in the workspace, with all else set aside meanwhile
	OnWorkspace = "workspace" // the folder as the model left it
)

// The values of Proof.Before.
const (
	BeforeFailed = "failed"
	BeforePassed = "passed"
)

// Proof says what a round of checks showed. Only Result.Verified says that it holds for the patch.
type Proof struct {
	CheckedOn string     `json:"checked_on"`
	Before    string     `json:"before"` // how the checks did on the baseline; empty if none ran there
	Tests     TestCounts `json:"tests"`
	Notes     []string   `json:"notes"`             // what a reviewer should know
	Refused   string     `json:"refused,omitempty"` // the reason code, if the round failed
}

// TestCounts compares the tests with and without the patch, by name.
type TestCounts struct {
	Ran   int      `json:"ran"`   // on the patch; a skipped test didn't run
	Fixed []string `json:"fixed"` // they fail without the fix, and pass with it
	Added []string `json:"added"`
	Lost  []string `json:"lost"` // they ran on the baseline, and are absent or skipped now
}

// Type implements Data.
func (*Proof) Type() string { return "proof" }
