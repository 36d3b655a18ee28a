// Generate brings the catalogue up to date with a copy of LiteLLM's table. Run it at the repository's root:
//
//	go run ./internal/catalogue/generate model_prices_and_context_window.json 1.114.2
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"agentrun/internal/catalogue"
)

func main() {
	if err := generate(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(args []string) error {
	if len(args) != 2 {
		return errors.New("give the file of LiteLLM's table, and the version of LiteLLM that it is from")
	}
	data, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	source := fmt.Sprintf("LiteLLM %s, read on %s", args[1], time.Now().Format(time.DateOnly))
	table, err := catalogue.Regenerate(data, source)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return os.WriteFile("internal/catalogue/models.tsv", []byte(table), 0o644)
}
