package shell

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// SplitPattern splits a rule into its variable prefix and its words, with quotes removed.
func SplitPattern(pattern string) (env, words []string, err error) {
	var word strings.Builder
	var quote rune
	inWord, escaped := false, false
	for _, r := range pattern + " " {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == quote:
			quote = 0
		case r == '\\' && quote == 0:
			escaped, inWord = true, true
		case quote != 0:
			word.WriteRune(r)
		case r == '\'' || r == '"':
			quote, inWord = r, true
		case strings.ContainsRune("|&;<>`", r):
			return nil, nil, fmt.Errorf("a rule matches one command, so it never sees %q; "+
				"give each command its own rule, or quote the character", r)
		case r != ' ' && r != '\t' && r != '\n':
			word.WriteRune(r)
			inWord = true
		case inWord:
			name, _, ok := strings.Cut(word.String(), "=")
			if ok && len(words) == 0 && syntax.ValidName(strings.ReplaceAll(name, "*", "_")) {
				env = append(env, word.String())
			} else {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		}
	}
	switch {
	case inWord:
		return nil, nil, errors.New("the rule ends inside a quote or after a backslash; close it")
	case len(env)+len(words) == 0:
		return nil, nil, errors.New(`the rule is empty; write a command, such as "go test *"`)
	}
	return env, words, nil
}

// GitSubcommand returns git's arguments from the subcommand on.
func GitSubcommand(args []Word) []Word {
	for len(args) > 0 && strings.HasPrefix(args[0].Text, "-") && !args[0].splits {
		switch args[0].Text {
		case "-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source":
			if len(args) > 1 && !args[1].splits {
				args = args[1:]
			}
		}
		args = args[1:]
	}
	return args
}
