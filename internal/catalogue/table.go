package catalogue

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"agentrun/agent/model"
	"agentrun/internal/xslices"
)

// table has a model a line. Searching it in place spares each run from parsing megabytes of JSON.
//
//go:embed models.tsv
var table string

const (
	sourcePrefix = "# Source: "
	header       = `# LiteLLM's model_prices_and_context_window.json is under the MIT licence, copyright (c) 2023 Berri AI.
# Some unlisted rows are from charm.land/catwalk v0.52.1, under the MIT licence, copyright Charmbracelet, Inc.
# Generated, as docs/models.md says. DO NOT EDIT.
# Columns: id, window, output limit, traits, retires, successor, prices.
# Prices are USD per million tokens: input, cached, cache write, cache write for an hour, output.
# After ">N" follow those for a prompt of more than N tokens.
`
)

// Source says which table the built-in one was made from, and when.
func Source() string {
	line, _, _ := strings.Cut(table, "\n")
	return strings.TrimPrefix(line, sourcePrefix)
}

func builtIn(id string) Model {
	start := strings.Index(table, "\n"+id+"\t")
	if start < 0 || strings.ContainsAny(id, "\t\n") {
		return Model{}
	}
	line, _, _ := strings.Cut(table[start+1:], "\n")
	return parseRow(line)
}

// parseRow checks nothing: the file is generated, and a test reads all of it.
func parseRow(line string) Model {
	fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
	m := Model{ID: fields[0], Retires: fields[4], Successor: fields[5], Price: parsePrice(fields[6])}
	m.Window, _ = strconv.Atoi(fields[1])
	m.MaxOutput, _ = strconv.Atoi(fields[2])
	for trait := range strings.FieldsSeq(fields[3]) {
		m.Traits = append(m.Traits, Trait(trait))
	}
	return m
}

func parsePrice(text string) *model.Price {
	text, rest, tiered := strings.Cut(text, ">")
	var p model.Price
	if _, err := fmt.Sscan(text, &p.Input, &p.CachedInput, &p.CacheWrite, &p.HourCacheWrite, &p.Output); err != nil {
		return nil
	}
	if tiered {
		above, long, _ := strings.Cut(rest, " ")
		p.LongAbove, _ = strconv.Atoi(above)
		p.Long = parsePrice(long)
	}
	return &p
}

func formatRow(m Model) string {
	traits := xslices.Map(m.Traits, func(trait Trait) string { return string(trait) })
	return fmt.Sprintf("%s\t%d\t%d\t%s\t%s\t%s\t%s\n",
		m.ID, m.Window, m.MaxOutput, strings.Join(traits, " "), m.Retires, m.Successor, formatPrice(m.Price))
}

func formatPrice(p *model.Price) string {
	if p == nil {
		return "unknown"
	}
	text := fmt.Sprintf("%g %g %g %g %g", p.Input, p.CachedInput, p.CacheWrite, p.HourCacheWrite, p.Output)
	if p.Long != nil {
		text += fmt.Sprintf(" >%d %s", p.LongAbove, formatPrice(p.Long))
	}
	return text
}

// Regenerate returns the built-in table brought up to date with LiteLLM's. A model never leaves it,
// or loses its price, since a task that names one and sets limits.cost_usd must go on loading.
func Regenerate(liteLLM []byte, source string) (string, error) {
	listed, err := readLiteLLM(liteLLM)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString(sourcePrefix + source + "\n" + header)
	for _, m := range (Catalogue{listed}).All() {
		if _, ok := listed[m.ID]; !ok && !m.Is(Unlisted) {
			m.Traits = append(m.Traits, Unlisted)
		}
		text.WriteString(formatRow(m))
	}
	return text.String(), nil
}
