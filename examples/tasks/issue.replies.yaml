# Scripted replies for issue.yaml, on the package in demo/.
replies:
  - calls: [{tool: read_file, input: {path: median.go}}]
  - calls:
      - tool: edit_file
        input:
          path: median.go
          edits:
            - old_text: "\treturn sorted[middle]\n"
              new_text: "\tif len(sorted)%2 == 0 {\n\t\treturn (sorted[middle-1] + sorted[middle]) / 2\n\t}\n\treturn sorted[middle]\n"
      - tool: write_file
        input:
          path: pair_test.go
          content: |
            package demo

            import "testing"

            func TestMedianOfTwo(t *testing.T) {
            	if got := Median([]float64{1, 2}); got != 1.5 {
            		t.Errorf("got %v, want 1.5", got)
            	}
            }
  - text: Median now averages the two middle values, and a test covers a list of two.
