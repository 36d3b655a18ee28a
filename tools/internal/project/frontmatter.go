package project

import (
	"strings"

	"gopkg.in/yaml.v3"

	"agentrun/internal/textfile"
)

// frontMatter has each key's text, or the items of its list.
type frontMatter map[string][]string

func (f frontMatter) text(key string) string { return strings.Join(f[key], " ") }

func (f frontMatter) isTrue(key string) bool { return strings.EqualFold(f.text(key), "true") }

// splitFrontMatter returns what stands between two opening lines of ---, and the rest.
func splitFrontMatter(text string) (frontMatter, string) {
	start, offset := 0, 0
	for line := range strings.Lines(text) {
		switch fence := strings.TrimRight(line, " \t\n") == "---"; {
		case offset == 0 && !fence:
			return nil, text
		case offset == 0:
			start = len(line)
		case fence:
			return parseFrontMatter(text[start:offset]), strings.TrimSpace(text[offset+len(line):])
		}
		offset += len(line)
	}
	return nil, text
}

// parseFrontMatter reads each key by itself, so that one which isn't valid YAML costs no other.
func parseFrontMatter(text string) frontMatter {
	var entries []string
	for line := range strings.Lines(text) {
		key, _, isKey := strings.Cut(line, ":")
		switch {
		case strings.HasPrefix(line, "#"):
		case isKey && key != "" && !strings.ContainsAny(key, " \t"):
			entries = append(entries, line)
		case len(entries) > 0:
			entries[len(entries)-1] += line
		}
	}
	fields := frontMatter{}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, ":")
		values, ok := yamlValues(entry)
		if !ok {
			values = looseValues(value)
		}
		fields[strings.Trim(key, `"'`)] = values
	}
	return fields
}

func yamlValues(entry string) (values []string, ok bool) {
	node, err := textfile.YAML([]byte(entry))
	if err != nil || node.Kind != yaml.MappingNode || len(node.Content) != 2 {
		return nil, false
	}
	value := node.Content[1]
	var text string
	if value.Decode(&text) == nil {
		return []string{text}, true
	}
	err = value.Decode(&values)
	return values, err == nil
}

// looseValues takes text as its writer meant it, such as "Use when: releasing" or "*.ts".
func looseValues(text string) (values []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "- ")
		if line != "" {
			values = append(values, line)
		}
	}
	return values
}
