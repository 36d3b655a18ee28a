package task

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"agentrun/agent/model/provider"
	"agentrun/policy"
	"agentrun/sandbox"
)

// field is a key of the file, described by a struct field's tags. The tags of
// a list or a map also hold for its values.
//
//	json    the key
//	doc     its description in the schema
//	enum    the words that it may be
//	syntax  the form of its text (see syntaxes); keys is the same for a map's keys
//	max     the largest number; none is ever negative
//	only    the one parent key, or list, under which it exists
//	is      any of:
//	  derived   not a key of the file
//	  required  must be given, and as a list not be empty
//	  positive  a number above 0
//	  scalar    text that may look like a number or a boolean, and keeps its spelling
//	  empty     text that may be blank
//	  prose     text in which " #12" is more likely meant than a comment
//	  filled    text in which {{ vars.NAME }} is replaced
//	  literal   text in which {{ vars.NAME }} means nothing; elsewhere it is an error
//	  command   text for a shell or its environment
//	  argv      a program and its arguments
//	  short     what a lone scalar stands for, if one is written in place of the mapping
//	  list      the same for a list
//	  path      JSON that may be given as a file's path
type field struct {
	key   string
	index []int
	typ   reflect.Type
	tag   reflect.StructTag
}

func (f field) is(trait string) bool {
	return slices.Contains(strings.Split(f.tag.Get("is"), ","), trait)
}

func (f field) enum() []string {
	switch words := f.tag.Get("enum"); words {
	case "":
		return nil
	case "PROVIDERS":
		return provider.Names()
	default:
		return strings.Split(words, ",")
	}
}

// maxNumber fits every integer type and stays exact in JSON.
const maxNumber = 1e15

func (f field) max() float64 {
	if limit, err := strconv.ParseFloat(f.tag.Get("max"), 64); err == nil {
		return limit
	}
	return maxNumber
}

// existsUnder reports whether the key may stand in the mapping at path.
func (f field) existsUnder(path string) bool {
	return strings.HasSuffix(strings.TrimRight(path, "[0123456789]"), f.tag.Get("only"))
}

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf lists the keys of a struct's mapping, those of embedded structs included.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, sf := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		f := field{key: key, index: sf.Index, typ: sf.Type, tag: sf.Tag}
		if t == reflect.TypeFor[policy.Section]() && key == "default" {
			f.tag += ` is:"short" enum:"allow,deny" doc:"What holds when no pattern matches."`
		} else if f.tag.Get("doc") == "" {
			f.tag += " " + policyTags[key]
		}
		if key != "" && !f.is("derived") {
			fields = append(fields, f)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func fieldOf[T any](key string) field {
	fields := fieldsOf(reflect.TypeFor[T]())
	return fields[slices.IndexFunc(fields, func(f field) bool { return f.key == key })]
}

// policyTags describes the policy package's keys, as that package knows nothing of files.
var policyTags = map[string]reflect.StructTag{
	"read":        `doc:"Files that may be read, as gitignore patterns. Default: allow."`,
	"write":       `doc:"Files that tools and commands may change, as gitignore patterns."`,
	"terminal":    `doc:"Commands that may run: words, where * is any text, or re: and a regular expression."`,
	"fetch":       `doc:"Hosts that may be fetched: exact, or *.domain."`,
	"mcp":         `doc:"MCP tools that may be called, as server:tool."`,
	"allow":       `is:"scalar" doc:"Patterns of what is allowed."`,
	"deny":        `is:"scalar" doc:"Patterns of what is denied, even if allow matches it."`,
	"unsandboxed": `is:"scalar" only:"terminal" doc:"Patterns of the allowed commands that run outside the sandbox."`,
	"default":     `enum:"allow,deny" doc:"What holds when a section has no default of its own. Default: deny."`,
}

// formOf returns the key of a struct that has the trait short or list, if one has.
func formOf(t reflect.Type, trait string) (field, bool) {
	for _, f := range fieldsOf(t) {
		if !f.is(trait) {
			continue
		}
		if t == reflect.TypeFor[Model]() { // the provider is split off once variables are filled in
			f.tag = `is:"filled" syntax:"model"`
		}
		return f, true
	}
	return field{}, false
}

// Types that have a form of their own in the file.
var (
	durationType = reflect.TypeFor[Duration]()
	networkType  = reflect.TypeFor[sandbox.Network]()
	jsonType     = reflect.TypeFor[json.RawMessage]()
)

// syntax is a form of text. Its pattern means the same to Go and to an editor.
type syntax struct {
	pattern string
	what    string
	hint    string
}

var syntaxes = map[string]syntax{
	"env": {`^[A-Za-z_][A-Za-z0-9_]*$`, "the name of an environment variable",
		"write the name alone, as in MY_TOKEN: no $, and not its value"},
	"variable": {`^[A-Za-z_][A-Za-z0-9_-]*$`, "a variable's name",
		"use letters, digits, _ and -, and start with a letter"},
	"server": {`^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$`, "a server's name",
		"use letters and digits, with a single _ or - between them"},
	"header": {`^[A-Za-z0-9!#$%&'*+.^_|~-]+$`, "an HTTP header's name", "write it as in X-Api-Version"},
	"url":    {`^https?://[^\s/]\S*$`, "an http or https URL", "write it as in http://localhost:8080/v1"},
	"model":  {`^[^/]+/.|\{\{`, "PROVIDER/NAME", "write it as in anthropic/claude-sonnet-5-5"},
	"tool": {`^[A-Za-z0-9_.:-]+$`, "a tool's name",
		"list each tool by itself; rules for commands go under policy.terminal"},
	"duration": {`^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`, "a duration", "write it as in 500ms, 90s, 30m or 1h30m"},
}

var patternCache sync.Map // pattern to *regexp.Regexp

func (s syntax) matches(text string) bool {
	if s.pattern == "" {
		return true
	}
	compiled, ok := patternCache.Load(s.pattern)
	if !ok {
		compiled, _ = patternCache.LoadOrStore(s.pattern, regexp.MustCompile(s.pattern))
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}
