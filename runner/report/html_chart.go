package report

import (
	"fmt"
	"slices"
)

const (
	chartHeight = 1000 // in the drawing's own units
	fewestSlots = 12   // so that a short run's bars aren't slabs
	mostBars    = 200  // past this, a bar stands for several steps
)

// A chart has a stacked bar for each step of the main thread.
type chart struct {
	Title, Top, Span string
	Series           []string
	Slots            int
	Bars             []bar
}

type bar struct {
	Anchor, Label string
	Parts         []barPart
}

type barPart struct{ Y, Height int64 }

func charts(steps []moment) []chart {
	if len(steps) == 0 {
		return nil
	}
	tokens := func(m moment) []int64 {
		u := m.reply.Usage
		return []int64{int64(u.CachedInputTokens), int64(u.InputTokens - u.CachedInputTokens), int64(u.OutputTokens)}
	}
	times := func(m moment) []int64 { return []int64{m.reply.DurationMS, m.toolTime()} }
	return []chart{
		drawChart("Tokens", []string{"cached input", "new input", "output"}, steps, abbreviate[int64], tokens),
		drawChart("Time", []string{"model", "tools"}, steps, millis, times),
	}
}

func drawChart(
	title string, series []string, steps []moment, format func(int64) string, measure func(moment) []int64,
) chart {
	perBar := (len(steps) + mostBars - 1) / mostBars
	c := chart{Title: title, Series: series, Span: stepSpan(steps)}
	if perBar > 1 {
		c.Span += fmt.Sprintf(", %d to a bar", perBar)
	}
	var top int64
	for group := range slices.Chunk(steps, perBar) {
		b := bar{Anchor: stepAnchor(group[0]), Label: stepSpan(group), Parts: make([]barPart, len(series))}
		for _, m := range group {
			for i, value := range measure(m) {
				b.Parts[i].Height += max(value, 0)
			}
		}
		var total int64
		for i, part := range b.Parts {
			total += part.Height
			b.Label += "\n" + series[i] + ": " + format(part.Height)
		}
		c.Bars, top = append(c.Bars, b), max(top, total)
	}
	for _, b := range c.Bars {
		y := int64(chartHeight)
		for i := range b.Parts {
			height := b.Parts[i].Height * chartHeight / max(top, 1)
			y -= height
			b.Parts[i] = barPart{y, height}
		}
	}
	c.Top, c.Slots = format(top), max(len(c.Bars), fewestSlots)
	return c
}

func stepSpan(steps []moment) string {
	first, last := steps[0].reply.Step, steps[len(steps)-1].reply.Step
	if first == last {
		return fmt.Sprintf("step %d", first)
	}
	return fmt.Sprintf("steps %d–%d", first, last)
}
