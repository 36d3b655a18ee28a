package report

import (
	"bytes"
	"encoding/json"
	"strings"

	"agentrun/internal/event"
)

// ownWords marks what the model wrote, wherever a report shows that beside its own findings.
const ownWords = "The model's own words. Nothing in them was checked."

// answer returns the model's last words, and the result that output_schema
// asked for, laid out. Either may be empty.
func answer(res event.Result) (message, output string) {
	message = strings.TrimSpace(res.Message)
	if len(res.Output) == 0 || string(res.Output) == "null" {
		return message, ""
	}
	output = indented(string(res.Output))
	if indented(message) == output {
		return "", output
	}
	return message, output
}

// answerTitle doesn't call it an answer if the model was cut off.
func answerTitle(res event.Result) string {
	if res.Status == event.Succeeded || res.Status == event.Failed {
		return "Answer"
	}
	return "Last message"
}

// indented lays out JSON, and returns anything else as it is.
func indented(text string) string {
	var b bytes.Buffer
	if !isShallowJSON(text) || json.Indent(&b, []byte(strings.TrimSpace(text)), "", "  ") != nil {
		return text
	}
	return b.String()
}

// isShallowJSON reports whether JSON is shallow enough to indent, which takes room
// by the square of the depth.
func isShallowJSON(text string) bool {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= 50; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return true
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return false
}
