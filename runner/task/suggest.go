package task

import (
	"slices"
	"strings"

	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
)

const nobodyToAsk = "nobody is there to ask: a run is unattended, so write allow or deny"

// asksPermission reports whether a word is how other tools say "ask the user".
func asksPermission(word string) bool {
	return slices.Contains([]string{"confirm", "alwaysconfirm", "ask", "approve", "approval"}, fold(word))
}

// didYouMean names the choice that a word most likely stands for, or else lists them all.
func didYouMean(word string, choices []string) string {
	if best := nearest(word, choices); best != "" {
		return "did you mean " + best + "?"
	}
	return "use " + oneOf(choices)
}

// nearest returns the choice that word misspells or is another name for, or "".
func nearest(word string, choices []string) string {
	word = fold(word)
	if len(word) > 64 {
		return ""
	}
	for _, synonym := range synonyms {
		for meant := range strings.FieldsSeq(synonym.ours) {
			if slices.Contains(choices, meant) && slices.Contains(strings.Fields(synonym.theirs), word) {
				return meant
			}
		}
	}
	folded := xslices.Map(choices, fold)
	if best := spelling.Nearest(word, folded); best != "" {
		return choices[slices.Index(folded, best)]
	}
	for i, choice := range folded {
		// fallback is cut short from fallback_models, and max_steps is steps with an addition.
		cutShort := strings.HasPrefix(choice, word)
		addedTo := len(choice) > 3 && (strings.HasSuffix(word, choice) || strings.HasPrefix(word, choice))
		if len(word) > 3 && (cutShort || addedTo) {
			return choices[i]
		}
	}
	return ""
}

// synonyms pairs the words that other tools use, folded, with ours for the same thing.
var synonyms = []struct{ theirs, ours string }{
	{"system systemprompt", "instructions"},
	{"variables inputs params", "vars"},
	{"permissions toolpermissions", "policy"},
	{"tests test", "checks"},
	{"mcpservers contextservers", "mcp"},
	{"bash shell exec commands", "terminal"},
	{"cmd command script args", "run command"},
	{"timeout duration", "timeout time idle_timeout"},
	{"turns maxturns iterations maxiterations", "steps"},
	{"maxtokens", "tokens max_output_tokens"},
	{"budget maxcost", "cost_usd"},
	{"url endpoint apibase", "url base_url repo"},
	{"model", "model name"},
	{"branch tag commit", "ref"},
	{"path", "path file"},
	{"edit", "edit_file write"},
	{"glob", "find_path"},
	{"ls", "list_directory"},
	{"gemini", "google"},
	{"claude", "anthropic"},
	{"vllm llama.cpp llamacpp litellm local", "openai-compatible"},
	{"bwrap", "bubblewrap"},
}

// fold drops what spellings of one word differ in: maxSteps, max-steps, MAX_STEPS.
func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")
