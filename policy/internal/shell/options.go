package shell

import (
	"slices"
	"strings"
)

// An optionSet lists the options that a program takes before its operands. Others can't be skipped safely.
type optionSet struct {
	flags    string // letters that take no value
	valued   string // letters that take one
	attached string // letters whose value, if any, is in the same word
	long     string // names, apart by spaces; one that ends in = takes a value
}

// options maps each letter or long name given to its value.
type options map[string]Word

func (o options) any(names ...string) bool {
	_, ok := o.value(names...)
	return ok
}

func (o options) value(names ...string) (Word, bool) {
	for _, name := range names {
		if value, ok := o[name]; ok {
			return value, true
		}
	}
	return Word{}, false
}

// parse splits args where the options end. It fails for an option that it doesn't know, and for
// one that is given twice with a value. What follows is the caller's to check, holes included.
func (s optionSet) parse(args []Word) (found options, operands []Word, ok bool) {
	found = options{}
	for len(args) > 0 && strings.HasPrefix(args[0].Text, "-") && args[0].Text != "-" {
		arg := args[0]
		args = args[1:]
		if arg.Text == "--" {
			break
		}
		name, value, wanted, ok := s.option(arg.Text, found)
		word := literalWord(value)
		if wanted && len(args) > 0 {
			word, args, wanted = args[0], args[1:], false
		}
		_, twice := found[name] // only env's -u may be repeated with a value
		if !ok || wanted || !arg.single() || !word.single() || twice && name != "u" && word.Text != "" {
			return nil, nil, false
		}
		found[name] = word
	}
	return found, args, true
}

// option reads one word of options. It returns the last of them, and whether its value is the next word.
func (s optionSet) option(text string, found options) (name, value string, wanted, ok bool) {
	if long, ok := strings.CutPrefix(text, "--"); ok {
		name, value, given := strings.Cut(long, "=")
		names := strings.Fields(s.long)
		valued := slices.Contains(names, name+"=")
		return name, value, valued && !given, valued || slices.Contains(names, name)
	}
	for i := 1; ; i++ {
		name, value = text[i:i+1], text[i+1:]
		switch {
		case strings.Contains(s.valued, name):
			return name, value, value == "", !strings.HasPrefix(value, hole) // an empty value would take the next word
		case strings.Contains(s.attached, name):
			return name, value, false, true
		case !strings.Contains(s.flags, name):
			return "", "", false, false
		case value == "":
			return name, "", false, true
		}
		found[name] = Word{}
	}
}
