package drive

import "testing"

func TestReadsAsCommand(t *testing.T) {
	for title, want := range map[string]bool{
		"ls": true, "bash test.sh": true, "./run_tests.sh": true, "npm run build": true,
		"": false, "Run the tests": false, "running tests": false, "bash": false, "shell: ls": false,
		"run_shell_command": false, "developer__shell": false,
	} {
		if got := readsAsCommand(title); got != want {
			t.Errorf("%q: got %t", title, got)
		}
	}
}
