package diffrow

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAll(t *testing.T) {
	patch := `diff --git "a/caf\303\251" "b/caf\303\251"
index 1..2 100644
--- "a/caf\303\251"
+++ "b/caf\303\251"
@@ -7,2 +9,2 @@
 same
--- old
+++ new
\ No newline at end of file
diff --git a/x b/y b/x b/y
GIT binary patch
literal 1
+cmZ
`
	want := []Row{
		{File, "café", 0, 0}, {Hunk, "@@ -7,2 +9,2 @@", 0, 0}, {Kept, " same", 7, 9}, {Deleted, "--- old", 8, 0}, {Added, "+++ new", 0, 10},
		{Note, `\ No newline at end of file`, 0, 0}, {File, "x b/y", 0, 0}, {Note, "binary content", 0, 0},
	}
	if diff := cmp.Diff(want, slices.Collect(All([]byte(patch)))); diff != "" {
		t.Error(diff)
	}
}
