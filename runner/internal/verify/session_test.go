package verify

import (
	"testing"

	"agentrun/runner/internal/verify/testreport"
)

func TestAFailureIsAddedUnlessTheOutputTellsOfIt(t *testing.T) {
	failed := []testreport.Test{{Name: "CalcTest > adds()", Output: "AssertionFailedError: expected 3\n\tat CalcTest"}}
	for output, want := range map[string]bool{
		"BUILD FAILED": true,
		"CalcTest > adds() FAILED\n  AssertionFailedError at CalcTest.java:9": true,
		"[ERROR] CalcTest.adds():9 expected 3":                                false,
	} {
		if got := unmentioned(output, "", failed); (got != "") != want {
			t.Errorf("to %q it adds %q", output, got)
		}
	}
}
