package checkout

import "testing"

func TestHoldsMount(t *testing.T) {
	// Linux mounts its terminals on /dev/pts.
	for dir, want := range map[string]bool{"/dev": true, "/de": false, "/dev/pts": false, t.TempDir(): false} {
		if got := holdsMount(dir); got != want {
			t.Errorf("holdsMount(%s) = %t", dir, got)
		}
	}
}
