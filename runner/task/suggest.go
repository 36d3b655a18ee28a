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
	for meant := range strings.FieldsSeq(synonyms[word]) {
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

// synonyms maps the words that other tools use to ours, the likeliest first.
var synonyms = map[string]string{
	"system": "instructions", "systemprompt": "instructions",
	"variables": "vars", "inputs": "vars", "params": "vars",
	"permissions": "policy", "toolpermissions": "policy", "tests": "checks", "test": "checks",
	"mcpservers": "mcp", "contextservers": "mcp", "bash": "terminal", "shell": "terminal", "exec": "terminal",
	"commands": "terminal", "cmd": "run command", "command": "run command", "script": "run command",
	"args": "run command", "timeout": "timeout time idle_timeout", "duration": "timeout time idle_timeout",
	"turns": "steps", "maxturns": "steps", "iterations": "steps", "maxiterations": "steps",
	"maxtokens": "tokens max_output_tokens", "budget": "cost_usd", "maxcost": "cost_usd",
	"url": "url base_url repo", "endpoint": "url base_url repo", "apibase": "url base_url repo",
	"model": "model name", "branch": "ref", "tag": "ref", "commit": "ref",
	"path": "path file", "edit": "edit_file write", "glob": "find_path",
	"ls": "list_directory", "gemini": "google", "claude": "anthropic",
	"vllm": "openai-compatible", "llama.cpp": "openai-compatible", "llamacpp": "openai-compatible",
	"litellm": "openai-compatible", "local": "openai-compatible",
	"bwrap": "bubblewrap",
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
