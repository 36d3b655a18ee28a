package agent

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/lazy"
	"agentrun/internal/reason"
)

// maxTextCalls is how many replies in a row may hold a call that is written as text.
const maxTextCalls = 2

const textCallNotice = "Your reply holds a tool call written as text, so nothing ran, and any result that you " +
	"wrote after it is not real. Make the call through the tool-calling interface. If the work is done, " +
	"give your answer without such markup."

// callMarkup matches the openings of a call in the chat templates of open models, and in older Claude prompts.
var callMarkup = lazy.Regexp(strings.Join([]string{
	`<(?:[\w-]+:)?(?:tool_calls?|tool_use|function_calls?|TOOLCALL)>\s*(?:[<{\[]|` + "```" + `|[\w.-]+\s*[<({\n])`,
	`<function=[\w.-]+>`,
	`<(?:[\w-]+:|｜DSML｜)?invoke name="[\w.-]+">`,
	`\[TOOL_(?:CALLS|REQUEST)\]\s*[\w\[{]`,
	`<\|(?:python_tag|tool_call(?:_start|_begin|s_section_begin)?)\|?>\s*[\w<\[{]`,
	`<｜tool▁calls?▁begin｜>`,
	`\bto=functions\.[\w-]+`,
	"```tool_(?:code|calls?)\\s",
}, "|"))

// mention is a short piece of inline code. An answer that speaks of markup puts it so.
var mention = lazy.Regexp("(^|[^`])`[^`\n]+`")

// writesCall reports whether text is an attempt at a tool call, which the server did not take for one.
func writesCall(text string, specs []event.ToolSpec) bool {
	if !strings.ContainsAny(text, "<{[(`=") {
		return false
	}
	text = mention().ReplaceAllString(text, "$1")
	return callMarkup().MatchString(text) || slices.ContainsFunc(specs, func(spec event.ToolSpec) bool {
		return strings.Contains(text, spec.Name) && callOf(spec).MatchString(text)
	})
}

// callOf matches the forms that only a tool's own name and parameters tell from ordinary code and data.
func callOf(spec event.ToolSpec) *regexp.Regexp {
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(spec.Schema, &schema) // without parameters, fewer forms match
	parameters := []string{"arguments"}
	for parameter := range schema.Properties {
		parameters = append(parameters, regexp.QuoteMeta(parameter))
	}
	name, parameter := regexp.QuoteMeta(spec.Name), "(?:"+strings.Join(parameters, "|")+")"
	naming := `["'](?:name|tool|tool_name|function|action)["']\s*:\s*["']` + name + `["']`
	arguments := `["'](?:args|parameters|params|input|tool_input|action_input|` + parameter + `)["']\s*:`
	forms := []string{
		// {"name": "grep", "arguments": {…}}, with its keys in either order
		naming + `\s*,\s*` + arguments,
		arguments + `\s*\{(?s:.*)\}\s*,\s*` + naming,
		// <grep><regex>…, or <grep regex=…
		`<` + name + `(?:>\s*(?:<` + parameter + `>|\{)|\s+` + parameter + `=)`,
		// grep(regex="…"), or grep {"regex": …}, at the start of a line
		`(?m:^)\s*\[?` + name + `\(\s*` + parameter + `\s*[=:]\s*["'\[]`,
		"(?m:^)\\s*(?:```)?" + name + `[\s(:]*\{\s*"` + parameter + `"\s*:`,
	}
	if strings.Contains(spec.Name, "_") { // read_file("…"), whereas fetch("…") is everyday code
		forms = append(forms, "```\\w*\\s+"+name+`\(["'][^\n]*\)\s*`+"```")
	}
	return regexp.MustCompile(strings.Join(forms, "|"))
}

// checkTextCalls takes a reply that wrote a call as text. The model is told once.
func (t *thread) checkTextCalls() error {
	t.textCalls++
	if t.textCalls < maxTextCalls {
		return nil
	}
	return reason.CallAsText.End("the model writes its tool calls as text, so none of them runs").
		WithHint("check that its server parses this model's calls; for a small local model, set model.tool_calls: schema")
}
