package event

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// fieldsOf returns the JSON names of a struct's fields and, if deep, of the structs within.
func fieldsOf(t reflect.Type, deep bool) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
			if deep {
				names = append(names, fieldsOf(field.Type, true)...)
			}
		}
	}
	return names
}

func TestManualHasEveryEventAndField(t *testing.T) {
	page, err := os.ReadFile("../../docs/run-folder.md")
	if err != nil {
		t.Fatal(err)
	}
	section := func(title string) string {
		_, rest, _ := strings.Cut(string(page), "\n## "+title+"\n")
		text, _, _ := strings.Cut(rest, "\n## ")
		return text
	}
	require := func(where, text string, names []string) {
		for _, name := range names {
			if !strings.Contains(text, "`"+name+"`") {
				t.Errorf("%s lacks %s", where, name)
			}
		}
	}
	require("result.json", section("result.json"), fieldsOf(reflect.TypeFor[Result](), true))
	require("Events", section("Events"), fieldsOf(reflect.TypeFor[Event](), false))

	for _, data := range Logged() {
		_, rest, found := strings.Cut(section("Events"), "\n| `"+data.Type()+"` |")
		if !found {
			t.Errorf("no row for %s", data.Type())
			continue
		}
		if _, isResult := data.(*Result); isResult {
			continue
		}
		cell, _, _ := strings.Cut(rest, "|")
		listed, want := strings.Fields(strings.NewReplacer("`", "", ",", "").Replace(cell)), fieldsOf(reflect.TypeOf(data), false)
		slices.Sort(listed)
		slices.Sort(want)
		if !slices.Equal(listed, want) {
			t.Errorf("the row for %s lists %q, and the event has %q", data.Type(), listed, want)
		}
		require("the page", string(page), fieldsOf(reflect.TypeOf(data), true))
	}
}
