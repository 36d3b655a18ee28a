package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
	"agentrun/runner/internal/score"
)

// significance is the chance below which a difference is called unlikely to be luck.
const significance = 0.05

const evalLegend = "Steps and time are per run. A false pass would have exited 0, and fails the hidden tests."

var evalColumns = []string{
	"Variant", "Solved", "Share", "95% interval", "False passes",
	"Cost", "Per solved", "Steps", "Time", "Denials", "Not scored",
}

// variantCells are a variant's figures, for evalColumns after the first.
func variantCells(v score.Variant) []string {
	var unscored []string
	if v.Errors > 0 {
		unscored = append(unscored, spelling.Count(v.Errors, "error"))
	}
	if v.Unfinished > 0 {
		unscored = append(unscored, fmt.Sprint(v.Unfinished, " unfinished"))
	}
	apart := cmp.Or(strings.Join(unscored, ", "), "0")
	if v.Runs == 0 {
		return append(slices.Repeat([]string{"–"}, 9), apart)
	}
	perSolved := "–"
	if v.Solved > 0 {
		perSolved = dollars(v.CostPerSolvedUSD)
	}
	return []string{
		fmt.Sprintf("%d/%d", v.Solved, v.Runs), percent(*v.Share), interval(v), strconv.Itoa(v.FalsePasses),
		dollars(v.CostUSD), perSolved, fmt.Sprintf("%.1f", float64(v.Steps)/float64(v.Runs)),
		millis(v.DurationMS / int64(v.Runs)), strconv.Itoa(v.Denials), apart,
	}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func interval(v score.Variant) string {
	return fmt.Sprintf("%.0f–%s", 100*v.Interval[0], percent(v.Interval[1]))
}

func evalHeadline(t score.Table) string {
	return fmt.Sprintf("%s on %s, in %s", spelling.Count(len(t.Variants), "variant"),
		spelling.Count(len(t.Items), "item"), spelling.Count(len(t.Runs), "run"))
}

// comparisonVerdict follows "A against B: ".
func comparisonVerdict(c score.Comparison) string {
	if c.Wins+c.Losses+c.Ties == 0 {
		return "no item has a score for both."
	}
	chance, p := "could be chance", fmt.Sprintf("p = %.3f", c.P)
	if c.P < significance {
		chance = "is unlikely to be chance"
	}
	if c.P < 0.001 {
		p = "p < 0.001"
	}
	counts := fmt.Sprintf("%d won, %d lost, %d tied.", c.Wins, c.Losses, c.Ties)
	if c.Wins+c.Losses == 0 {
		return counts
	}
	return fmt.Sprintf("%s The difference %s (%s).", counts, chance, p)
}

func outcomeWord(outcome score.Outcome) string { return strings.ReplaceAll(string(outcome), "_", " ") }

func outcomeTone(outcome score.Outcome) tone {
	return map[score.Outcome]tone{
		score.Solved: good, score.FalsePass: caution, score.Unsolved: bad, score.Error: neutral, score.Unfinished: neutral,
	}[outcome]
}

func outcomeMark(outcome score.Outcome) string {
	if outcome == score.Error {
		return "?"
	}
	return outcomeTone(outcome).mark()
}

func outcomeKey() string {
	var parts []string
	for _, outcome := range []score.Outcome{score.Solved, score.FalsePass, score.Unsolved, score.Error, score.Unfinished} {
		parts = append(parts, outcomeMark(outcome)+" "+outcomeWord(outcome))
	}
	return strings.Join(parts, "   ")
}

// A gridRow has a cell for each variant, with something for each of its runs on the item.
type gridRow[T any] struct {
	Item  string
	Cells [][]T
}

// evalGrid sorts views, of which there is one for each of the table's runs, into a row for each item.
func evalGrid[T any](t score.Table, views []T) (grid []gridRow[T]) {
	cells := map[[2]string][]T{}
	for i, run := range t.Runs {
		key := [2]string{run.Item, run.Variant}
		cells[key] = append(cells[key], views[i])
	}
	for _, item := range t.Items {
		row := gridRow[T]{Item: item}
		for _, v := range t.Variants {
			row.Cells = append(row.Cells, cells[[2]string{item, v.Name}])
		}
		grid = append(grid, row)
	}
	return grid
}

// errorCauses says why runs were counted apart, such as "2 runs: unavailable: …", once for each reason code.
func errorCauses(t score.Table) []string {
	var first []event.Result
	counts := map[string]int{}
	for _, run := range t.Runs {
		if run.Outcome != score.Error {
			continue
		}
		if counts[run.Result.ReasonCode]++; counts[run.Result.ReasonCode] == 1 {
			first = append(first, run.Result)
		}
	}
	var causes []string
	for _, result := range first {
		causes = append(causes, fmt.Sprintf("%s counted apart, such as: %s",
			spelling.Count(counts[result.ReasonCode], "run"), oneLine(result.Reason, 200)))
	}
	return causes
}

// tabulate scores the items that are runs of an evaluation.
func tabulate(items []Item) score.Table {
	var runs []score.Run
	for _, it := range items {
		if it.Variant != "" {
			item, _, _ := strings.Cut(it.ID, score.IDSeparator)
			runs = append(runs, score.Run{ID: it.ID, Item: item, Variant: it.Variant, Dir: it.Dir, Result: it.Result})
		}
	}
	return score.Tabulate(runs)
}

// EvalJSON writes an evaluation as eval.json has it.
func EvalJSON(w io.Writer, items []Item) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(tabulate(items))
}

// EvalText writes an evaluation: the outcome on each item, then the variants' figures and their comparisons.
func EvalText(w io.Writer, items []Item) error {
	t := tabulate(items)
	grid, variants := [][]string{{"ITEM"}}, [][]string{capitals(evalColumns)}
	for _, v := range t.Variants {
		name := oneLine(v.Name, subjectLimit)
		grid[0], variants = append(grid[0], name), append(variants, append([]string{name}, variantCells(v)...))
	}
	marks := xslices.Map(t.Runs, func(run score.Run) string { return outcomeMark(run.Outcome) })
	for _, item := range evalGrid(t, marks) {
		row := []string{oneLine(item.Item, subjectLimit)}
		for _, cell := range item.Cells {
			row = append(row, strings.Join(cell, ""))
		}
		grid = append(grid, row)
	}
	var s screen
	s.table(grid)
	s.line(normal.of(outcomeKey()))
	s.line()
	s.table(variants)
	s.line(normal.of(evalLegend))
	s.line()
	s.line(normal.of(evalHeadline(t) + "."))
	for _, c := range t.Comparisons {
		pair := oneLine(c.A, subjectLimit) + " against " + oneLine(c.B, subjectLimit)
		s.whole(normal.of(pair + ": " + comparisonVerdict(c)))
	}
	for _, cause := range errorCauses(t) {
		s.whole(normal.of(cause))
	}
	_, err := s.WriteTo(w)
	return err
}

// EvalMarkdown writes the variants' figures and their comparisons.
func EvalMarkdown(w io.Writer, items []Item) error {
	t := tabulate(items)
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n%s", evalHeadline(t), mdRow(evalColumns...))
	b.WriteString("|:--|" + strings.Repeat("--:|", len(evalColumns)-1) + "\n")
	for _, v := range t.Variants {
		cells := []string{mdCell(v.Name)}
		for _, cell := range variantCells(v) {
			cells = append(cells, mdText(cell, 40))
		}
		b.WriteString(mdRow(cells...))
	}
	b.WriteString("\n" + evalLegend + "\n\n")
	for _, c := range t.Comparisons {
		fmt.Fprintf(&b, "- %s against %s: %s\n", mdCode(c.A), mdCode(c.B), mdText(comparisonVerdict(c), 200))
	}
	for _, cause := range errorCauses(t) {
		b.WriteString("- " + mdWords(cause) + "\n")
	}
	_, err := io.WriteString(w, defuseMarkdown(b.String()))
	return err
}
