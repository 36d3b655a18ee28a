package provider

import (
	_ "embed"
	"strconv"
	"strings"

	"agentrun/agent/model"
)

// catalogue is catwalk's data for our providers, a model a line. Searching it
// in place spares each run from parsing catwalk's 700 kB of JSON.
//
//go:embed catalogue.tsv
var catalogue string

// entry is what is known of a model. Its zero value knows nothing.
type entry struct {
	window, maxOutput int
	price             *model.Price
	noImages          bool
	noReasoning       bool
}

// lookUp finds a model by its name, or by that name with or without a date.
func lookUp(provider, name string) entry {
	name = strings.TrimPrefix(name, "models/") // as Google lists them
	if name == "" || strings.ContainsAny(name, "\t\n") {
		return entry{}
	}
	for _, key := range []string{name, undated(name)} {
		if _, rest, found := strings.Cut(catalogue, "\n"+provider+"\t"+key+"\t"); found {
			line, _, _ := strings.Cut(rest, "\n")
			return parseEntry(strings.Split(line, "\t"))
		}
	}
	return entry{}
}

// undated strips -20250929 or -2025-09-29.
func undated(name string) string {
	i := strings.LastIndex(name, "-20")
	if i < 0 {
		return name
	}
	if digits := strings.ReplaceAll(name[i:], "-", ""); len(digits) != 8 || strings.Trim(digits, "0123456789") != "" {
		return name
	}
	return name[:i]
}

func parseEntry(fields []string) entry {
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(fields[i], 64) // the file is generated, and tested
		return n
	}
	e := entry{
		window: int(number(0)), maxOutput: int(number(1)),
		noImages: fields[2] == "false", noReasoning: fields[3] == "false",
	}
	if len(fields) > 4 {
		e.price = &model.Price{Input: number(4), CachedInput: number(5), CacheWrite: number(6), Output: number(7)}
	}
	return e
}
