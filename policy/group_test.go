package policy

import "testing"

func TestOnlyAWordIsTakenForAGroup(t *testing.T) {
	for pattern, valid := range map[string]bool{"@read": true, "@scope/tool/run *": true, "@raed": false, "@read *": false} {
		if err := CheckPattern(Terminal, pattern); (err == nil) != valid {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}
