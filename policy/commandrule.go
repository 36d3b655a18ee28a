package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentrun/policy/internal/shell"
)

// innerSpace stands for a space within a word, so that "git status" as one word is not taken for two.
const innerSpace = "\uE002"

// readingGroup is the pattern, for terminal.allow only, that stands for the commands which only read.
const readingGroup = "@read"

// A commandRule is a pattern of the terminal section.
type commandRule struct {
	everything bool        // the pattern is *
	reading    bool        // the pattern is @read
	regular    bool        // the pattern is re:…, and words sees the variable prefix too
	env        []automaton // the variable prefix, an assignment each
	words      automaton
	hasDotDot  bool // the pattern itself holds "../"
}

// compileAllowedOrGroup is compileAllowed for terminal.allow.
func compileAllowedOrGroup(pattern string) (commandRule, error) {
	if pattern == readingGroup {
		return commandRule{reading: true}, nil
	}
	return compileAllowed(pattern)
}

// splitRule is shell.SplitPattern, but refuses what looks like a group: as a command it would never match.
func splitRule(pattern string) (env, words []string, err error) {
	program, _, _ := strings.Cut(pattern, " ")
	if strings.HasPrefix(program, "@") && !strings.Contains(program, "/") { // @scope/tool/run is a path
		return nil, nil, fmt.Errorf("the only group is %q, by itself, under terminal.allow", readingGroup)
	}
	return shell.SplitPattern(pattern)
}

// compileAllowed compiles a pattern that must match a command just as it is written.
func compileAllowed(pattern string) (commandRule, error) {
	if expr, ok := strings.CutPrefix(pattern, "re:"); ok {
		if strings.HasPrefix(expr, "^") {
			return compileRegular(expr, "(?:%s).*")
		}
		return compileRegular(expr, "%s")
	}
	env, words, err := splitRule(pattern)
	if err != nil {
		return commandRule{}, err
	}
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], " ", innerSpace)
	}
	return compileWords(env, words, "")
}

// compileDenied compiles a pattern that also matches its program by base name.
func compileDenied(pattern string) (commandRule, error) {
	if expr, ok := strings.CutPrefix(pattern, "re:"); ok {
		return compileRegular(expr, ".*(?:%s).*")
	}
	env, words, err := splitRule(pattern)
	if err != nil {
		return commandRule{}, err
	}
	if len(words) == 0 {
		return compileWords(env, []string{"*"}, "")
	}
	if base := path.Base(words[0]); !strings.Contains(base, "*") {
		words[0] = base
	}
	return compileWords(env, words, "(?i)")
}

func compileRegular(expr, frame string) (commandRule, error) {
	if expr == "" {
		return commandRule{}, errors.New(`"re:" needs a regular expression after it`)
	}
	a, err := newAutomaton(expr)
	if err == nil {
		a, err = newAutomaton(fmt.Sprintf(frame, expr))
	}
	return commandRule{regular: true, words: a, hasDotDot: strings.Contains(expr, `\.\./`)}, err
}

// starsAs returns a regular expression for the word, in which each * matches what expr does.
func starsAs(expr, word string) string { return strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, expr) }

func compileWords(env, words []string, programFlags string) (r commandRule, err error) {
	r.env = make([]automaton, len(env))
	for i, assignment := range env {
		r.env[i], err = newAutomaton(starsAs(".*", assignment))
		if err != nil {
			return r, err
		}
	}
	var expr strings.Builder
	for i, word := range words {
		switch {
		case i == 0:
			expr.WriteString("(?:" + programFlags + starsAs(".*", word) + ")")
			r.everything = len(env) == 0 && len(words) == 1 && word != "" && strings.Trim(word, "*") == ""
			r.hasDotDot = strings.Contains(word, "../")
		case word == "*":
			expr.WriteString("(?: .*)?")
		default:
			expr.WriteString(" " + starsAs(".*", word))
		}
	}
	r.words, err = newAutomaton(expr.String())
	return r, err
}

// allows reports whether the rule covers the command, whatever its unknown words turn out to be.
func (r commandRule) allows(c shell.Command) bool {
	if r.everything || r.reading {
		return r.everything || c.OnlyReads()
	}
	// ./scripts/* must not cover ./scripts/../../bin/rm.
	if len(c.Args) > 0 && (!c.Args[0].Known() || strings.Contains(c.Args[0].Text, "../") && !r.hasDotDot) {
		return false
	}
	var words []string
	if r.regular {
		for _, assignment := range c.Env {
			words = append(words, strings.ReplaceAll(assignment, " ", innerSpace))
		}
	} else if !r.matchesEnv(c.Env) {
		return false
	}
	for i, arg := range c.Args {
		if i == 0 || !r.regular {
			arg.Text = strings.ReplaceAll(arg.Text, " ", innerSpace)
		}
		words = append(words, arg.Text)
	}
	return r.words.mustMatch(strings.Join(words, " "))
}

// matchesEnv reports whether the rule's variable prefix is the command's, in any order.
func (r commandRule) matchesEnv(env []string) bool {
	for _, assignment := range env {
		if !slices.ContainsFunc(r.env, func(a automaton) bool { return a.mustMatch(assignment) }) {
			return false
		}
	}
	return !slices.ContainsFunc(r.env, func(a automaton) bool { return !slices.ContainsFunc(env, a.mustMatch) })
}

// denies reports whether the rule may match a command, given its prefix and its spellings.
func (r commandRule) denies(env, spellings []string) bool {
	if slices.ContainsFunc(r.env, func(a automaton) bool { return !slices.ContainsFunc(env, a.mayMatch) }) {
		return false
	}
	return slices.ContainsFunc(spellings, r.words.mayMatch) ||
		r.regular && len(env) > 0 && r.words.mayMatch(strings.Join(env, " ")+" "+spellings[0])
}

// spellings returns the texts by which a deny rule may know a command.
func spellings(c shell.Command) []string {
	if len(c.Args) == 0 {
		return []string{""}
	}
	program, args := c.Args[0].Text, c.Args[1:]
	base := path.Base(program)
	texts := []string{spell(base, args)}
	if program != base {
		// An unknown folder stands for itself here: the base name has said which program this is.
		texts = append(texts, spell(strings.ReplaceAll(program, string(gap), "$"), args))
	}
	if strings.EqualFold(base, "git") {
		texts = append(texts, spell(base, shell.GitSubcommand(args)))
	}
	return slices.Compact(texts)
}

func spell(program string, args []shell.Word) string {
	var text strings.Builder
	text.WriteString(program)
	for _, arg := range args {
		if arg.MayVanish() {
			text.WriteRune(wordsGap)
		} else {
			text.WriteString(" " + arg.Text)
		}
	}
	return text.String()
}
