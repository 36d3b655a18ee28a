package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"agentrun/runner/internal/score"
	"agentrun/runner/runlog"
)

// evalDiffRows is how many lines of patches a page shows, over all its runs.
const evalDiffRows = 50_000

type evalPage struct {
	Headline, Legend, Key string
	Columns               []string
	Variants              []variantRow
	Comparisons           []score.Comparison
	Causes                []string
	Plots                 []plot
	Grid                  []gridRow[evalRun]
	Runs                  []evalRun
}

type variantRow struct {
	Number int // its marker in the plots
	Name   string
	Cells  []string
}

type evalRun struct {
	Anchor, Title, Outcome, Mark string
	Tone                         tone
	Reason, Effort, Command      string
	Diff                         diffView
}

// A plot shows each variant's share solved against something that it spent. Its coordinates are the SVG's.
type plot struct {
	Title, Note string
	Across, Up  []tick
	Points      []point
}

type tick struct {
	At    int
	Label string
}

type point struct {
	Number          int
	Label           string
	X, Y, Low, High int
}

// The area that a plot's points lie in, as page/eval.html draws it.
const (
	plotLeft, plotWidth   = 64, 450
	plotBottom, plotScale = 216, 200
	markerWidth           = 20
)

// EvalHTML writes an evaluation as one self-contained page. Each run in its grid links to its outcome and its patch.
func EvalHTML(w io.Writer, items []Item) error {
	t := tabulate(items)
	page := evalPage{
		Headline: evalHeadline(t), Legend: evalLegend, Key: outcomeKey(), Columns: evalColumns,
		Comparisons: t.Comparisons, Causes: errorCauses(t), Plots: evalPlots(t.Variants),
	}
	for i, v := range t.Variants {
		page.Variants = append(page.Variants, variantRow{i + 1, oneLine(v.Name, subjectLimit), variantCells(v)})
	}
	for i, run := range t.Runs {
		view := evalRun{
			Anchor: fmt.Sprint("run-", i+1), Title: run.Item + " · " + run.Variant, Reason: head(run.Result.Reason, 2000),
			Outcome: outcomeWord(run.Outcome), Mark: outcomeMark(run.Outcome), Tone: outcomeTone(run.Outcome),
		}
		if run.Dir != "" {
			view.Effort, view.Command = effort(run.Result), "agentrun show "+shellWord(run.Dir)
			patch, _ := runlog.ReadPart(run.Dir, runlog.PatchFile, patchBytes) // a run that hasn't ended has none
			view.Diff = viewDiff(patch, min(evalDiffRows/len(t.Runs), finalDiffRows))
		}
		page.Runs = append(page.Runs, view)
	}
	page.Grid = evalGrid(t, page.Runs)
	return writePage(w, "eval", page)
}

// evalPlots plots the share solved against cost and against time. Where nothing has a price, as with
// local models, tokens stand in for the cost.
func evalPlots(variants []score.Variant) []plot {
	byTime := newPlot("Solved against time per run", variants,
		func(v score.Variant) (float64, bool) { return float64(v.DurationMS), true },
		func(ms float64) string { return millis(int64(ms)) })
	switch {
	case slices.ContainsFunc(variants, func(v score.Variant) bool { return v.CostUSD != nil && *v.CostUSD > 0 }):
		byCost := newPlot("Solved against cost per run", variants,
			func(v score.Variant) (float64, bool) { return *cmp.Or(v.CostUSD, new(0.0)), v.CostUSD != nil },
			func(usd float64) string { return dollars(&usd) })
		return []plot{byCost, byTime}
	case slices.ContainsFunc(variants, func(v score.Variant) bool { return v.Tokens > 0 }):
		byTokens := newPlot("Solved against tokens per run", variants,
			func(v score.Variant) (float64, bool) { return float64(v.Tokens), v.Tokens > 0 || v.CostUSD != nil },
			func(n float64) string { return abbreviate(int(n)) })
		byTokens.Note = strings.TrimSpace("No variant has a known cost above $0, so tokens stand in. " + byTokens.Note)
		return []plot{byTokens, byTime}
	}
	return []plot{byTime}
}

func newPlot(
	title string, variants []score.Variant,
	total func(score.Variant) (sum float64, known bool), spell func(float64) string,
) plot {
	p := plot{Title: title}
	perRun := map[int]float64{}
	var unknown []string
	largest := 0.0
	for i, v := range variants {
		if sum, known := total(v); known && v.Runs > 0 {
			perRun[i] = sum / float64(v.Runs)
			largest = max(largest, perRun[i])
		} else {
			unknown = append(unknown, oneLine(v.Name, subjectLimit))
		}
	}
	if len(unknown) > 0 {
		p.Note = "Unknown, and left out: " + strings.Join(unknown, ", ") + "."
	}
	const parts = 4
	step := roundUp(largest / parts)
	height := func(share float64) int { return plotBottom - int(math.Round(share*plotScale)) }
	for i := range parts + 1 {
		share := float64(i) / parts
		p.Across = append(p.Across, tick{plotLeft + i*plotWidth/parts, spell(float64(i) * step)})
		p.Up = append(p.Up, tick{height(share), percent(share)})
	}
	for i, v := range variants {
		value, known := perRun[i]
		if !known {
			continue
		}
		next := point{
			Number: i + 1, Label: fmt.Sprintf("%s: %s (%s), %s", v.Name, percent(*v.Share), interval(v), spell(value)),
			X: plotLeft + int(value/(parts*step)*plotWidth),
			Y: height(*v.Share), Low: height(v.Interval[0]), High: height(v.Interval[1]),
		}
		// Markers that would cover each other stand side by side, towards the middle.
		shift := markerWidth
		if next.X > plotLeft+plotWidth/2 {
			shift = -markerWidth
		}
		covers := func(o point) bool { return math.Hypot(float64(o.X-next.X), float64(o.Y-next.Y)) < markerWidth-4 }
		for slices.ContainsFunc(p.Points, covers) {
			next.X += shift
		}
		p.Points = append(p.Points, next)
	}
	return p
}

// roundUp returns the least round number, 1, 2 or 5 times a power of ten, that is at least x.
func roundUp(x float64) float64 {
	if x <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, digit := range []float64{1, 2, 5} {
		if digit*power >= x {
			return digit * power
		}
	}
	return 10 * power
}
