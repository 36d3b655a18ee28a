package report

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/runlog"
)

const (
	// Outputs reach scripts through variables, and Linux starts no program with one over 128 KiB.
	outputLimit      = 120_000
	stepSummaryLimit = 1 << 20
	annotationLimit  = 4000 // of 4,096 characters
	annotationsEach  = 10   // errors, and warnings
)

// GitHub hands a run's outcome to GitHub Actions: the step's outputs, its
// summary, and annotations. For a run that never started runDir is "".
func GitHub(getenv func(string) string, stderr io.Writer, res event.Result, runDir string) error {
	if runDir != "" { // a later step may be in another folder
		if abs, err := filepath.Abs(runDir); err == nil {
			runDir = abs
		}
	}
	var failed []event.Check
	if runDir != "" && !res.Verified && len(res.Checks) > 0 {
		events, _ := runlog.Read(runDir) // without the log, only the checks' output is missing
		failed = failedChecks(events)
	}
	_, err := io.WriteString(stderr, errorAnnotations(res, failed)+warningAnnotations(res))
	return errors.Join(err,
		appendTo(getenv, "GITHUB_OUTPUT", outputs(res, runDir)),
		appendTo(getenv, "GITHUB_STEP_SUMMARY", stepSummary(summaryRoom(getenv), res, failed)))
}

func failedChecks(events []event.Event) []event.Check {
	var tally runlog.Tally
	for _, e := range events {
		tally.Add(e)
	}
	return tally.FailedChecks
}

func outputs(res event.Result, runDir string) string {
	var price string
	if res.Usage.CostUSD != nil {
		price = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(*res.Usage.CostUSD, 'f', 8, 64), "0"), ".")
	}
	output := compactOutput(res)
	if len(output) > outputLimit { // half a JSON value is of no use
		output = ""
	}
	var b strings.Builder
	for _, o := range [][2]string{
		{"status", string(res.Status)},
		{"exit-code", strconv.Itoa(res.ExitCode)},
		{"changed", strconv.FormatBool(res.Changed)},
		{"verified", strconv.FormatBool(res.Verified)},
		// A later step that takes an output through env has it printed in its log.
		{"message", head(Plain(head(res.Message, bodyLimit)), bodyLimit)},
		{"output", output},
		{"patch", artifact(runDir, runlog.PatchFile)},
		{"summary", artifact(runDir, runlog.SummaryFile)},
		{"run-dir", runDir},
		{"cost-usd", price},
	} {
		if name, value := o[0], o[1]; strings.ContainsAny(value, "\r\n") {
			delimiter := rand.Text()
			fmt.Fprintf(&b, "%s<<%s\n%s\n%s\n", name, delimiter, value, delimiter)
		} else {
			fmt.Fprintf(&b, "%s=%s\n", name, value)
		}
	}
	return b.String()
}

func compactOutput(res event.Result) string {
	var b bytes.Buffer
	if json.Compact(&b, res.Output) != nil || b.String() == "null" {
		return ""
	}
	return string(JSONLine(b.Bytes()))
}

func artifact(runDir, name string) string {
	if runDir == "" {
		return ""
	}
	return filepath.Join(runDir, name)
}

// summaryRoom is how many bytes the step's summary can still take, since GitHub drops one that is too large.
func summaryRoom(getenv func(string) string) int {
	info, err := os.Stat(getenv("GITHUB_STEP_SUMMARY"))
	if err != nil {
		return stepSummaryLimit
	}
	return stepSummaryLimit - int(info.Size())
}

// stepSummary returns what fits in the room.
func stepSummary(room int, res event.Result, failed []event.Check) string {
	brief := fmt.Sprintf("%s: %s. The step summary is full; see `summary.md`.\n",
		mdCode(res.Task), mdText(statusTitle(res.Status), 40))
	for _, text := range []string{string(Markdown(res, failed)), defuseMarkdown(brief)} {
		if len(text) < room {
			return "\n" + text
		}
	}
	return ""
}

func appendTo(getenv func(string) string, variable, text string) error {
	path := getenv(variable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("can't write to $%s: %w", variable, err)
	}
	return nil
}

type annotation struct{ title, message string }

func errorAnnotations(res event.Result, failed []event.Check) string {
	var list []annotation
	if res.ExitCode != 0 {
		list = append(list, annotation{
			"agentrun: " + statusTitle(res.Status),
			head(cmp.Or(res.Reason, exit(res.ExitCode)), annotationLimit/2) + prefixed("\nhint: ", res.Hint),
		})
	}
	for _, check := range checkViews(res, failed, failureLines) {
		if check.Tone == bad {
			list = append(list, annotation{"Check failed: " + check.Name, check.Detail + prefixed("\n", check.Output)})
		}
	}
	return annotations("error", list)
}

func warningAnnotations(res event.Result) string {
	var list []annotation
	if size := len(compactOutput(res)); size > outputLimit {
		const format = "the result has %d bytes and a step's output holds %d, so it is empty; read result.json in run-dir"
		list = append(list, annotation{"Output too large", fmt.Sprintf(format, size, outputLimit)})
	}
	if n := len(res.Unpatched); n > 0 {
		first := res.Unpatched[0]
		text := fmt.Sprintf("diff.patch lacks %s, such as %s: %s", spelling.Count(n, "change"), first.Path, first.Reason)
		list = append(list, annotation{"Not in the patch", text})
	}
	for _, d := range res.Denials {
		list = append(list, annotation{"Denied: " + d.Tool, head(d.Subject, annotationLimit/2) + "\nrule: " + d.Rule})
	}
	return annotations("warning", list)
}

func annotations(level string, list []annotation) string {
	if len(list) > annotationsEach {
		more := annotation{"agentrun", fmt.Sprintf("%d more are in result.json", len(list)-annotationsEach+1)}
		list = append(list[:annotationsEach-1], more)
	}
	var b strings.Builder
	for _, a := range list {
		b.WriteString(workflowCommand(level, a.title, a.message))
	}
	return b.String()
}

func workflowCommand(name, title, message string) string {
	escape := strings.NewReplacer("%", "%25", "\n", "%0A").Replace
	if title != "" {
		title = escape(defuse(oneLine(title, subjectLimit)))
		name += " title=" + strings.NewReplacer(":", "%3A", ",", "%2C").Replace(title)
	}
	return "::" + name + "::" + escape(head(Plain(head(message, annotationLimit)), annotationLimit)) + "\n"
}

// BatchGitHub hands a batch's outcome to GitHub Actions: the step's summary, and an annotation for each failure.
func BatchGitHub(getenv func(string) string, stderr io.Writer, items []Item) error {
	var failures []annotation
	for _, item := range items {
		if res := item.Result; !passed(item) && res.Reason != "" && len(failures) < annotationsEach {
			failures = append(failures, annotation{
				item.ID + ": " + statusWord(res.Status), res.Reason + prefixed("\nhint: ", res.Hint),
			})
		}
	}
	_, err := io.WriteString(stderr, annotations("error", failures))

	var summary strings.Builder
	summary.WriteByte('\n')
	_ = BatchMarkdown(&summary, items)
	if summary.Len() > summaryRoom(getenv) {
		return errors.Join(err, errors.New("the step summary is full, so the batch is not in it"))
	}
	return errors.Join(err, appendTo(getenv, "GITHUB_STEP_SUMMARY", summary.String()))
}
