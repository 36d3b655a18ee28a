package report

import (
	"fmt"
	"io"
	"slices"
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

// BatchHTML writes a batch as one self-contained page with a sortable table.
func BatchHTML(w io.Writer, items []Item) error {
	t := sum(items)
	page := batchPage{
		Title: "Batch", Tone: t.tone(), Shares: t.statuses,
		Headline: fmt.Sprintf("%d of %s passed", t.passed, spelling.Count(t.items, "item")),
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
	named := slices.IndexFunc(items, func(item Item) bool { return item.Result.Task != "" })
	if named >= 0 {
		page.Title = oneLine(items[named].Result.Task, subjectLimit)
	}
	page.Places, page.Rows = batchTable(items)
	return writePage(w, "batch", page)
}
