package shell

import (
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

// readers are the programs that only read, each with the options that would make it write or run
// something. A long option also stands for its abbreviations, and a letter for its place in a cluster.
var readers = map[string]string{
	"basename": "", "cat": "", "cmp": "", "column": "", "comm": "", "cut": "", "diff": "", "dirname": "", "du": "",
	"egrep": "", "fgrep": "", "grep": "", "head": "", "jq": "", "ls": "", "md5sum": "", "nl": "", "od": "",
	"readlink": "", "realpath": "", "sha256sum": "", "stat": "", "tac": "", "tail": "", "tr": "", "uname": "",
	"wc": "", "which": "",

	"file": "-C --compile",
	"rg":   "--pre --hostname-bin",
	"sort": "-o --output --compress-program",
	"tree": "-o -R",
}

// gitReaders is readers for git's subcommands.
var gitReaders = map[string]string{
	"cat-file": "", "check-ignore": "", "describe": "", "ls-files": "", "ls-tree": "", "merge-base": "",
	"rev-parse": "", "status": "",

	"blame": "--output", "diff": "--output", "log": "--output", "rev-list": "--output", "shortlog": "--output",
	"show": "--output",
	"grep": "-O --open-files-in-pager",
}

// OnlyReads reports whether the command is one of the usual ones that look at files, in a form
// that changes nothing, whatever its unknown words turn out to be.
func (c Command) OnlyReads() bool {
	if len(c.Env) > 0 || len(c.Args) == 0 {
		return false
	}
	program, args := c.Args[0].Text, c.Args[1:]
	switch program {
	case "git":
		return gitOnlyReads(args)
	case "sed":
		return sedOnlyPrints(args)
	case "find": // what -exec starts is a command of its own
		actions := []string{"-delete", "-fls", "-fprint", "-fprint0", "-fprintf"}
		for i, arg := range args {
			if slices.ContainsFunc(actions, arg.mayBe) && !isTestValue(args, i) {
				return false
			}
		}
		return true
	case "uniq": // a second operand is its output
		_, operands, ok := optionSet{flags: "cdDiuz", valued: "fsw", long: "count repeated unique ignore-case"}.parse(args)
		return ok && (len(operands) == 0 || len(operands) == 1 && operands[0].single())
	}
	writing, ok := readers[program]
	return ok && !mayHaveOption(args, writing)
}

// mayHaveOption reports whether an argument may be one of the options, which are apart by spaces.
func mayHaveOption(args []Word, options string) bool {
	for i, arg := range args {
		// After an option, "--" may be that option's value.
		if options == "" || arg.Text == "--" && (i == 0 || !mayTakeValue(args[i-1])) {
			return false
		}
		name, _, _ := strings.Cut(arg.Text, "=")
		if arg.splits || arg.mayBeOption() && strings.Contains(name, hole) {
			return true
		}
		for option := range strings.FieldsSeq(options) {
			isLetter := !strings.HasPrefix(option, "--")
			isCluster := strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "--")
			abbreviates := len(name) > 2 && strings.HasPrefix(option, name)
			if abbreviates || isLetter && isCluster && strings.Contains(name, option[1:]) {
				return true
			}
		}
	}
	return false
}

func mayTakeValue(arg Word) bool { return arg.mayBeOption() && !strings.Contains(arg.Text, "=") }

func gitOnlyReads(args []Word) bool {
	// Not -c, which can name a program to run.
	_, args, ok := optionSet{flags: "P", valued: "C", long: "no-pager no-optional-locks"}.parse(args)
	if !ok || len(args) == 0 {
		return false
	}
	subcommand, args := args[0].Text, args[1:]
	switch subcommand {
	case "branch":
		_, operands, ok := optionSet{flags: "arv", long: "all list remotes show-current"}.parse(args)
		return ok && len(operands) == 0
	case "stash":
		return len(args) == 1 && args[0].Text == "list"
	}
	writing, ok := gitReaders[subcommand]
	return ok && !mayHaveOption(args, writing)
}

const (
	// A bracket may hold no slash: some seds would end the pattern there, and others not.
	sedPattern = `/(?:[^/\\\[\n]|\\.|\[\^?[^/\\\[\]^\n][^/\\\[\]\n]*\])*/I?`
	sedAddress = `(?:\+?\d+|\$|` + sedPattern + `)`
	sedCommand = ` *(?:` + sedAddress + `(?:, *` + sedAddress + `)?)? *[pq=] *`
)

// printingScript matches a script for sed that is made of p, q and =, each with line numbers or patterns before it.
var printingScript = lazy.Regexp(`^` + sedCommand + `(?:;` + sedCommand + `)*;?$`)

func sedOnlyPrints(args []Word) bool {
	options, files, ok := optionSet{flags: "nEr", valued: "e", long: "quiet"}.parse(args)
	script, given := options["e"]
	if !given && len(files) > 0 {
		script, files = files[0], files[1:]
	}
	// GNU sed also takes options after its files.
	hasMoreOptions := slices.ContainsFunc(files, Word.mayBeOption)
	return ok && !hasMoreOptions && script.Known() && printingScript().MatchString(script.Text)
}
