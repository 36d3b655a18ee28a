package report

import (
	"errors"
	"io"
	"os"
	"strings"
)

// BatchGitHub hands a batch's outcome to GitHub Actions: the step's summary, and an annotation for each failure.
func BatchGitHub(getenv func(string) string, stderr io.Writer, items []Item) error {
	var failures []annotation
	for _, item := range items {
		if res := item.Result; !passed(item) && res.Reason != "" && len(failures) < annotationsEach {
			failures = append(failures, annotation{item.ID + ": " + statusWord(res.Status), res.Reason + prefixed("\nhint: ", res.Hint)})
		}
	}
	_, err := io.WriteString(stderr, annotations("error", failures))

	var summary strings.Builder
	summary.WriteByte('\n')
	_ = BatchMarkdown(&summary, items)
	if info, statErr := os.Stat(getenv("GITHUB_STEP_SUMMARY")); statErr == nil && info.Size()+int64(summary.Len()) > stepSummaryLimit {
		return errors.Join(err, errors.New("the step summary is full, so the batch is not in it"))
	}
	return errors.Join(err, appendTo(getenv, "GITHUB_STEP_SUMMARY", summary.String()))
}
