package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"agentrun/internal/event"
)

// A batchRow is an item in a batch's table, in any format.
type batchRow struct {
	ID, Dir, Status string
	Tone            tone
	Figures         []figure // for figureTitles
	Places          []string // where its work came from, and where it went
	reason          string
}

// Reason is the row's reason as the page shows it.
func (r batchRow) Reason() string { return oneLine(r.reason, 300) }

// A figure is a cell that sorts by Value, or last if it has none.
type figure struct{ Text, Value string }

var figureTitles = []string{"Files", "Checks", "Denials", "Steps", "Time", "Tokens", "Cost"}

// batchTable returns a row for each item, and the titles of the Places that any of them has something for.
func batchTable(items []Item) (places []string, rows []batchRow) {
	rows = make([]batchRow, len(items))
	for i, item := range items {
		status := item.Result.Status
		rows[i] = batchRow{
			ID: item.ID, Dir: item.Dir, Status: statusWord(status), Tone: itemTone(status),
			Figures: figures(item.Result), reason: item.reason(),
		}
	}
	addPlace := func(title string, text func(Item) string) {
		if slices.ContainsFunc(items, func(item Item) bool { return text(item) != "" }) {
			places = append(places, title)
			for i, item := range items {
				rows[i].Places = append(rows[i].Places, text(item))
			}
		}
	}
	addPlace("Repository", func(item Item) string { return oneLine(item.Repo, subjectLimit) })
	addPlace("Pull request", Item.pullStanding)
	return places, rows
}

func figures(res event.Result) []figure {
	if res.Status == "" {
		return make([]figure, len(figureTitles))
	}
	count := func(n int) figure { return figure{strconv.Itoa(n), strconv.Itoa(n)} }
	price := figure{Text: cost(res.Usage)}
	if res.Usage.CostUSD != nil {
		price.Value = fmt.Sprint(*res.Usage.CostUSD)
	}
	return []figure{
		count(len(res.Changes)), checksFigure(res), count(len(res.Denials)), count(res.Steps),
		{millis(res.DurationMS), fmt.Sprint(res.DurationMS)}, {tokens(res.Usage), fmt.Sprint(res.Usage.Tokens())}, price,
	}
}

func checksFigure(res event.Result) figure {
	if len(res.Checks) == 0 {
		return figure{Text: "–"}
	}
	passed, all := len(res.Checks)-len(failedOf(res)), len(res.Checks)
	return figure{fmt.Sprintf("%d/%d", passed, all), fmt.Sprint(float64(passed) / float64(all))}
}

// pull returns the item's pull request as last seen, which is zero if there is none.
func (item Item) pull() Published {
	for _, published := range item.Published {
		if published.Kind == "pull_request" {
			return published
		}
	}
	return Published{}
}

func (item Item) pullStanding() string {
	pull := item.pull()
	if pull.Kind == "" {
		return ""
	}
	return pull.standing() + prefixed(" ", oneLine(pull.URL, subjectLimit))
}

// reason is what most needs saying of an item.
func (item Item) reason() string {
	if pull := item.pull(); pull.ExitCode != 0 {
		return pull.Reason
	}
	return cmp.Or(prefixed("stale: ", item.Stale), item.Result.Reason)
}
