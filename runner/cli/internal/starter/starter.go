// Package starter writes the first task of a project, for `agentrun init`.
package starter

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"gopkg.in/yaml.v3"
)

//go:embed templates
var templates embed.FS

// Names lists the templates. The first is the default.
func Names() []string { return []string{"fix", "issue", "review", "upgrade", "ask"} }

// Render returns a template's task, filled in for the toolchain that dir uses.
// The name "" is the default template.
func Render(name, dir string) ([]byte, error) {
	name = cmp.Or(name, Names()[0])
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("there is no template %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	tools, err := project(dir).detect()
	if err != nil {
		return nil, err
	}
	parsed, err := template.New(name+".yaml").
		Delims("<%", "%>"). // a task has {{ }} of its own
		Funcs(template.FuncMap{"list": flowList, "scalar": scalar, "concat": slices.Concat[[]string]}).
		ParseFS(templates, "templates/"+name+".yaml", "templates/parts.yaml")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := parsed.Execute(&out, tools); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// flowList writes the lists as one YAML list, on one line.
func flowList(lists ...[]string) string {
	items := slices.Concat(lists...)
	for i, text := range items {
		items[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// scalar writes text as one YAML value on one line, in quotes if it needs them.
func scalar(text string) (string, error) {
	if strings.Contains(text, "\n") {
		return strconv.Quote(text), nil
	}
	out, err := yaml.Marshal(text)
	return strings.TrimSuffix(string(out), "\n"), err
}
