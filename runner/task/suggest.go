package task

import (
	"slices"
	"strings"

	"agentrun/internal/spelling"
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
	for meant := range strings.FieldsSeq(synonyms(word)) {
		if slices.Contains(choices, meant) {
			return meant
		}
	}
	best, fewest := "", max(1, len(word)/3)+1
	for _, choice := range choices {
		folded := fold(choice)
		if max(len(word)-len(folded), len(folded)-len(word)) >= fewest {
			continue
		}
		if edits := spelling.Distance(word, folded); edits < fewest {
			best, fewest = choice, edits
		}
	}
	if best != "" || len(word) < 4 {
		return best
	}
	for _, choice := range choices {
		// max_steps for steps, or fallback for fallback_models.
		folded := fold(choice)
		if strings.HasPrefix(folded, word) ||
			len(folded) > 3 && (strings.HasSuffix(word, folded) || strings.HasPrefix(word, folded)) {
			return choice
		}
	}
	return ""
}

// synonyms gives our words for those that other tools use.
func synonyms(word string) string {
	switch word {
	case "system", "systemprompt":
		return "instructions"
	case "variables", "inputs", "params":
		return "vars"
	case "permissions", "toolpermissions":
		return "policy"
	case "tests", "test":
		return "checks"
	case "mcpservers", "contextservers":
		return "mcp"
	case "bash", "shell", "exec", "commands":
		return "terminal"
	case "cmd", "command", "script", "args":
		return "run command"
	case "timeout", "duration":
		return "timeout time idle_timeout"
	case "turns", "maxturns", "iterations", "maxiterations":
		return "steps"
	case "maxtokens":
		return "tokens max_output_tokens"
	case "budget", "maxcost":
		return "cost_usd"
	case "url", "endpoint", "apibase":
		return "url base_url repo"
	case "model":
		return "model name"
	case "branch", "tag", "commit":
		return "ref"
	case "path":
		return "path file"
	case "edit":
		return "edit_file write"
	case "glob":
		return "find_path"
	case "ls":
		return "list_directory"
	case "gemini":
		return "google"
	case "claude":
		return "anthropic"
	case "vllm", "llama.cpp", "llamacpp", "litellm", "local":
		return "openai-compatible"
	case "bwrap":
		return "bubblewrap"
	}
	return ""
}

// fold drops what spellings of one word differ in: maxSteps, max-steps, MAX_STEPS.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
