package runner

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"agentrun/internal/diag"
	"agentrun/internal/event"
)

// maxDebugText is the longest text that a diagnostic quotes. A longer one is not cut, which could leave
// half a secret unmasked, but only measured.
const maxDebugText = 300

// verdicts are the fields that are worth showing even when they are zero.
var verdicts = []string{"exit_code", "allowed", "passed"}

// debugEvent puts the gist of an event among the diagnostics.
func debugEvent(ctx context.Context, e event.Event) {
	if _, isDelta := e.Data.(*event.Delta); isDelta {
		return
	}
	if line := diag.Log(ctx); line != nil {
		addGist(line, reflect.ValueOf(e))
		addGist(line, reflect.ValueOf(e.Data).Elem())
		line.Msg(e.Data.Type())
	}
}

// addGist adds a struct's numbers, flags and short texts to the line, and the lengths of its lists and long texts.
func addGist(line *zerolog.Event, record reflect.Value) {
	for field, value := range record.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == zerolog.MessageFieldName { // the line has one already
			name = "text"
		}
		switch {
		case name == "" || name == "-" || value.IsZero() && !slices.Contains(verdicts, name):
		case value.Kind() == reflect.Struct:
			addGist(line, value)
		case value.Kind() == reflect.Slice, value.Kind() == reflect.String && value.Len() > maxDebugText:
			line.Int(name+"_len", value.Len())
		case value.Kind() != reflect.Pointer:
			line.Interface(name, value.Interface())
		}
	}
}
