package task

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"agentrun/internal/spelling"
	"agentrun/internal/textfile"
)

const (
	maxFileBytes = 1 << 20 // of a task and each file that it names
	maxEntries   = 1000    // of a list or a mapping, since they are checked against each other
)

// decoder fills a struct from YAML, as its tags describe, and goes on after a problem.
type decoder struct {
	*findings
	root reflect.Type
}

// decodeFile fails only if the file is not a YAML mapping at all. Other problems are in the findings.
func decodeFile[T any](file string, into *T, example string) (*findings, error) {
	abs, absErr := filepath.Abs(file)
	top, err := readYAML(file)
	if err := cmp.Or(absErr, err); err != nil {
		return nil, Problems{fileProblem(file, err)}
	}
	if top.Kind != yaml.MappingNode {
		message := "the file must hold keys and their values, not " + describe(top)
		if isNull(top) {
			message = "the file is empty"
		}
		return nil, Problems{{File: file, Line: top.Line, Message: message, Hint: example}}
	}
	d := decoder{&findings{file: file, abs: abs, places: map[string]place{"": {line: top.Line}}}, reflect.TypeFor[T]()}
	d.record(top, "", reflect.ValueOf(into).Elem())
	return d.findings, nil
}

func readYAML(file string) (*yaml.Node, error) {
	data, err := textfile.Read(file, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return textfile.YAML(data)
}

// reject reports that the value at path can't be used.
func (d decoder) reject(path, complaint, hint string) {
	d.add(path, path+" "+complaint, hint)
	d.markRejected(path)
}

func (d decoder) value(node *yaml.Node, path string, f field, v reflect.Value) {
	switch t := v.Type(); {
	case d.full():
		d.markRejected(path)
	case isNull(node) && f.key == "vars" && path != "vars":
		d.reject(path, "has no value", `give a default ("" is an empty one), or write {required: true}`)
	case isNull(node) && f.is("empty"):
		d.reject(path, "has no value", `write "" for empty text`)
	case isNull(node):
		d.reject(path, "has no value", "give it one, or remove it")
	case entries(node) > maxEntries && t != jsonType && !strings.HasPrefix(path, "policy."):
		d.reject(path, fmt.Sprintf("has more than the limit of %d entries", maxEntries), "")
	case isUnquotedPlaceholder(node):
		d.reject(path, "starts with {{, which YAML reads as a mapping", `put it in quotes: "{{ vars.NAME }}"`)
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		d.value(node, path, f, v.Elem())
	case t == durationType:
		v.Set(reflect.ValueOf(d.duration(node, path)))
	case t == networkType:
		v.Set(reflect.ValueOf(d.network(node, path)))
	case t == jsonType:
		v.SetBytes(d.json(node, path, f))
	case t.Kind() == reflect.Struct:
		d.recordOrShort(node, path, v)
	case t.Kind() == reflect.Slice:
		d.list(node, path, f, v)
	case t.Kind() == reflect.Map:
		d.table(node, path, f, v)
	case t.Kind() == reflect.String:
		v.SetString(d.text(node, path, f))
	case t.Kind() == reflect.Bool:
		v.SetBool(d.boolean(node, path))
	case t.Kind() == reflect.Int:
		v.SetInt(int64(d.number(node, path, f, true)))
	default:
		v.SetFloat(d.number(node, path, f, false))
	}
}

func (d decoder) recordOrShort(node *yaml.Node, path string, v reflect.Value) {
	short, hasShort := formOf(v.Type(), "short")
	list, hasList := formOf(v.Type(), "list")
	switch {
	case node.Kind == yaml.SequenceNode && hasList:
		d.value(node, d.enter(child(path, list.key), node, node), list, v.FieldByIndex(list.index))
	case node.Kind == yaml.MappingNode:
		d.record(node, path, v)
	case node.Kind == yaml.ScalarNode && hasShort:
		d.value(node, path, short, v.FieldByIndex(short.index))
	case hasShort && short.key == "default" && node.Kind == yaml.SequenceNode && strings.HasPrefix(path, "policy."):
		d.reject(path, "must be allow, deny or a mapping, not a list", "write {allow: [...]}")
	case hasShort:
		d.reject(path, "must be text or a mapping, not a list", "put text that starts with [ in quotes")
	default:
		d.reject(path, "must be a mapping, not "+describe(node),
			"its keys are "+strings.Join(keysUnder(v.Type(), path), ", "))
	}
}

func (d decoder) record(node *yaml.Node, path string, v reflect.Value) {
	fields := fieldsOf(v.Type())
	misspelt := false
	d.eachKey(node, path, func(key, value *yaml.Node) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key.Value && f.existsUnder(path) })
		if i < 0 {
			d.unknownKey(key, path, v.Type())
			misspelt = true
			return
		}
		d.value(value, d.enter(child(path, key.Value), key, value), fields[i], v.FieldByIndex(fields[i].index))
	})
	for _, f := range fields {
		if f.is("required") && !misspelt && !d.has(child(path, f.key)) {
			d.reject(path, "lacks "+f.key, f.key+": "+f.tag.Get("doc"))
		}
	}
}

func (d decoder) table(node *yaml.Node, path string, f field, v reflect.Value) {
	if node.Kind != yaml.MappingNode {
		d.reject(path, "must be a mapping, not "+describe(node), "write NAME: VALUE pairs")
		return
	}
	names := syntaxes[f.tag.Get("keys")]
	v.Set(reflect.MakeMap(v.Type()))
	d.eachKey(node, path, func(key, value *yaml.Node) {
		if !names.matches(key.Value) {
			d.addAt(d.file, key.Line, fmt.Sprintf("%s under %s is not %s", quote(key.Value), path, names.what), names.hint)
			d.markRejected(path)
			return
		}
		element := reflect.New(v.Type().Elem()).Elem()
		d.value(value, d.enter(child(path, key.Value), key, value), f, element)
		v.SetMapIndex(reflect.ValueOf(key.Value), element)
	})
}

func (d decoder) list(node *yaml.Node, path string, f field, v reflect.Value) {
	switch {
	case node.Kind == yaml.ScalarNode && f.is("argv"):
		d.reject(path, "must be a list, not "+describe(node), "no shell reads it, so list the words: [program, argument]")
	case node.Kind == yaml.ScalarNode:
		d.reject(path, "must be a list, not "+describe(node), "write ["+quote(node.Value)+"]")
	case node.Kind != yaml.SequenceNode:
		d.reject(path, "must be a list, not "+describe(node), `start each item with "- "`)
	case len(node.Content) == 0 && (f.is("required") || f.is("argv")):
		d.reject(path, "is empty", f.tag.Get("doc"))
	default:
		v.Set(reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content)))
		for i, value := range node.Content {
			d.value(value, d.enter(item(path, i), value, value), f, v.Index(i))
		}
	}
}

// enter notes where path stands, and returns it.
func (d decoder) enter(path string, start, value *yaml.Node) string {
	at := place{line: start.Line}
	if value.Style == yaml.LiteralStyle {
		at.textLine = value.Line + 1
	}
	d.places[path] = at
	return path
}

// eachKey visits a mapping's pairs, and reports keys that aren't text or come twice.
func (d decoder) eachKey(node *yaml.Node, path string, visit func(key, value *yaml.Node)) {
	seen := make(map[string]int, entries(node))
	for i := 0; i < len(node.Content) && !d.full(); i += 2 {
		key := node.Content[i]
		first, twice := seen[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.addAt(d.file, key.Line, "a key must be text, not "+describe(key), "put text that starts with { or [ in quotes")
			d.markRejected(path)
		case twice:
			d.addAt(d.file, key.Line, fmt.Sprintf("duplicate key %s%s", quote(key.Value), under(path)),
				fmt.Sprintf("it is also on line %d: join the two, or remove one", first))
		default:
			seen[key.Value] = key.Line
			visit(key, node.Content[i+1])
		}
	}
}

func (d decoder) unknownKey(key *yaml.Node, path string, t reflect.Type) {
	keys := keysUnder(t, path)
	meant := nearest(key.Value, keys)
	hint := "the keys here are " + strings.Join(keys, ", ")
	homes := placesFor(key.Value, d.root, "")
	switch {
	case asksPermission(key.Value):
		hint = nobodyToAsk
	case fold(key.Value) == "apikey" && slices.Contains(keys, "api_key_env"):
		hint = "keep the key out of the file: put it in an environment variable, and name that in api_key_env"
	case strings.Contains(key.Value, ":") && !strings.Contains(key.Value, " "):
		hint = "put a space after the colon"
	case len(homes) > 0 && (meant == "" || path == "" && spelling.Distance(key.Value, meant) > 1):
		hint = "it belongs " + oneOf(homes)
	case meant != "":
		hint = "did you mean " + meant + "?"
	case strings.Contains(key.Value, " "):
		hint = `put text that holds ": " in quotes, and inside { } also text that holds a comma`
	}
	d.addAt(d.file, key.Line, "unknown key "+quote(key.Value)+under(path), hint)
	d.markRejected(path)
	// The key that was meant is not missing as well.
	if meant != "" && !d.has(child(path, meant)) {
		d.places[child(path, meant)] = place{line: key.Line, rejected: true}
	}
}

func keysUnder(t reflect.Type, path string) []string {
	var keys []string
	for _, f := range fieldsOf(t) {
		if f.existsUnder(path) && f.key != "$schema" {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// placesFor finds the places nearest to the top where a key would be right.
func placesFor(key string, t reflect.Type, path string) []string {
	if slices.Contains(keysUnder(t, path), key) {
		if path == "" {
			return []string{"at the top level"}
		}
		return []string{"under " + path}
	}
	var homes []string
	for _, f := range fieldsOf(t) {
		if f.typ.Kind() == reflect.Struct && f.typ != networkType && f.typ != durationType {
			homes = append(homes, placesFor(key, f.typ, child(path, f.key))...)
		}
	}
	return homes
}

func under(path string) string {
	if path == "" {
		return ""
	}
	return " under " + path
}

func entries(node *yaml.Node) int {
	if node.Kind == yaml.MappingNode {
		return len(node.Content) / 2
	}
	return len(node.Content)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func isUnquotedPlaceholder(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Kind == yaml.MappingNode &&
		isNull(node.Content[1])
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isText(node):
		return "the text " + quote(node.Value)
	}
	return strings.Replace(quote(node.Value), `"`, "", 2)
}
