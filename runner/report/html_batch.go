package report

import (
	"fmt"
	"io"
	"strconv"

	"agentrun/internal/spelling"
)

type batchPage struct {
	Title, Headline string
	Tone            tone
	Shares          []share
	Stats           []stat
	Places          []string // the titles of further columns
	Rows            []batchRow
}

// A share is one status's part of the bar, in items.
type share struct {
	Tone         tone
	Status       string
	Start, Items int
}

type batchRow struct {
	ID, Dir, Status, Reason string
	Tone                    tone
	Figures                 []figure
	Places                  []string
}

// A figure is a cell that sorts by Value, or last if it has none.
type figure struct{ Text, Value string }

// BatchHTML writes a batch as one self-contained page with a sortable table.
func BatchHTML(w io.Writer, items []Item) error {
	t := sum(items)
	page := batchPage{
		Title: "Batch", Tone: t.tone(), Headline: fmt.Sprintf("%d of %s passed", t.passed, spelling.Count(t.items, "item")),
		Stats: []stat{
			{"Changed", strconv.Itoa(t.changed), "items with a patch"},
			{"Verified", strconv.Itoa(t.verified), "items whose checks passed"},
			{"Time", millis(t.durationMS), "all items added up"},
			tokenStat(t.usage), costStat(t.usage, t.knownCost()),
		},
	}
	if t.campaign != "" {
		page.Headline += "; " + t.campaign
	}
	places := placeColumns(items)
	for _, column := range places {
		page.Places = append(page.Places, column.title)
	}
	start := 0
	for _, s := range t.statuses {
		page.Shares = append(page.Shares, share{itemTone(s.status), statusWord(s.status), start, s.items})
		start += s.items
	}
	for _, item := range items {
		res := item.Result
		if res.Task != "" && page.Title == "Batch" {
			page.Title = oneLine(res.Task, subjectLimit)
		}
		row := batchRow{
			ID: item.ID, Dir: item.Dir, Status: statusWord(res.Status), Reason: oneLine(item.reason(), 300),
			Tone: itemTone(res.Status), Figures: sortable(item),
		}
		for _, column := range places {
			row.Places = append(row.Places, column.text(item))
		}
		page.Rows = append(page.Rows, row)
	}
	return writePage(w, "batch", page)
}

func sortable(item Item) []figure {
	res := item.Result
	var checks, price string
	if n, _ := checksPassed(res); len(res.Checks) > 0 {
		checks = fmt.Sprint(float64(n) / float64(len(res.Checks)))
	}
	if res.Usage.CostUSD != nil {
		price = fmt.Sprint(*res.Usage.CostUSD)
	}
	values := []string{
		strconv.Itoa(len(res.Changes)), checks, strconv.Itoa(len(res.Denials)),
		strconv.Itoa(res.Steps), strconv.FormatInt(res.DurationMS, 10), strconv.Itoa(res.Usage.Tokens()), price,
	}
	cells := make([]figure, len(values))
	for i, text := range figures(res) {
		if text != "" {
			cells[i] = figure{text, values[i]}
		}
	}
	return cells
}
