package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"agentrun/agent/model"
	"agentrun/agent/model/provider"
	"agentrun/internal/catalogue"
)

func modelsCommand() *cli.Command {
	return &cli.Command{
		Name: "models", Usage: "list the models whose windows and prices are known", ArgsUsage: "[WORD]",
		Description: "WORD keeps those whose name holds it. " + catalogue.Variable + " names a file of further models.",
		Flags: []cli.Flag{
			switchFlag("json", "print a line of JSON for each model"),
		},
		Action: listModels,
	}
}

func listModels(c *cli.Context) error {
	known, err := catalogue.Current(provider.Names())
	if err != nil {
		return usage("mend the file, or unset the variable", "%v", err)
	}
	word, now := c.Args().First(), time.Now()
	found := slices.DeleteFunc(known.All(), func(m catalogue.Model) bool {
		return !strings.Contains(strings.ToLower(m.ID), strings.ToLower(word))
	})
	for i, m := range found {
		found[i].Successor = known.Successor(m, now)
	}
	if c.Bool("json") {
		return printModelsJSON(found)
	}
	if len(found) == 0 {
		fmt.Fprintf(os.Stderr, "no known model matches %q; a task can give its context_window and price\n", word)
		return nil
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tWINDOW\tINPUT\tCACHED\tOUTPUT\tNOTES")
	for _, m := range found {
		window, prices := "-", "-\t-\t-"
		if m.Window > 0 {
			window = fmt.Sprint(m.Window)
		}
		if p := m.Price; p != nil {
			prices = fmt.Sprintf("$%g\t$%g\t$%g", p.Input, p.CachedInput, p.Output)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", oneLine(m.ID), window, prices, cmp.Or(oneLine(modelNotes(m, now)), "-"))
	}
	fmt.Fprintf(table, "\nPrices are per million tokens. From %s.\n", catalogue.Source())
	return table.Flush()
}

func modelNotes(m catalogue.Model, now time.Time) string {
	var notes []string
	switch {
	case m.RetiredAt(now):
		notes = append(notes, "retired "+m.Retires)
	case m.Retires != "":
		notes = append(notes, "retires "+m.Retires)
	case m.Is(catalogue.Unlisted):
		notes = append(notes, "from an earlier table")
	}
	if m.Successor != "" {
		notes = append(notes, "successor "+m.Successor)
	}
	for p := m.Price; p != nil && p.Long != nil; p = p.Long {
		notes = append(notes, fmt.Sprintf("$%g and $%g above %d tokens", p.Long.Input, p.Long.Output, p.LongAbove))
	}
	return strings.Join(notes, "; ")
}

// priceJSON has the keys of a task's price.
type priceJSON struct {
	Above          int        `json:"above,omitempty"`
	Input          float64    `json:"input"`
	CachedInput    float64    `json:"cached_input"`
	CacheWrite     float64    `json:"cache_write"`
	HourCacheWrite float64    `json:"cache_write_1h"`
	Output         float64    `json:"output"`
	Long           *priceJSON `json:"long,omitempty"`
}

func newPriceJSON(p *model.Price, above int) *priceJSON {
	if p == nil {
		return nil
	}
	return &priceJSON{
		Above: above, Input: p.Input, CachedInput: p.CachedInput, CacheWrite: p.CacheWrite,
		HourCacheWrite: p.HourCacheWrite, Output: p.Output, Long: newPriceJSON(p.Long, p.LongAbove),
	}
}

func printModelsJSON(models []catalogue.Model) (err error) {
	for _, m := range models {
		err = cmp.Or(err, printJSONLines(os.Stdout, struct {
			Model     string     `json:"model"`
			Window    int        `json:"context_window,omitempty"`
			MaxOutput int        `json:"max_output_tokens,omitempty"`
			Price     *priceJSON `json:"price"`
			Retires   string     `json:"retires,omitempty"`
			Successor string     `json:"successor,omitempty"`
		}{m.ID, m.Window, m.MaxOutput, newPriceJSON(m.Price, 0), m.Retires, m.Successor}))
	}
	return err
}
