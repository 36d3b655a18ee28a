package report

import (
	"cmp"
	"encoding/json"
	"fmt"
)

const subjectLimit = 200

// subject says in a few words what a call is about.
func subject(tool, arguments string) string {
	var in struct {
		Path, Glob, Regex, Include, Source, Destination string
		Command, URL, Query, Symbol, Name, Label        string
		Reason                                          string
		StartLine                                       int `json:"start_line"`
	}
	// A model's arguments may be anything. What doesn't decode is shown as written.
	_ = json.Unmarshal([]byte(arguments), &in)
	text := cmp.Or(in.Command, in.URL, in.Query, in.Glob, in.Regex, in.Symbol, in.Path, in.Label, in.Name, in.Reason)
	switch {
	case tool == "submit_result" || arguments == "{}":
		return ""
	case in.Source != "" && in.Destination != "":
		text = in.Source + " → " + in.Destination
	case in.Regex != "" && in.Include != "":
		text += " in " + in.Include
	case in.Symbol != "" && in.Path != "":
		text += " in " + in.Path
	case in.Path != "" && in.StartLine > 1:
		text = fmt.Sprintf("%s:%d", in.Path, in.StartLine)
	}
	return oneLine(cmp.Or(text, arguments), subjectLimit)
}
