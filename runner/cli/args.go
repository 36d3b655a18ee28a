package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
)

// reorderArgs puts the arguments in the one order that the library parses: the
// command, its flags, then the rest. A first word that is no command is a task to run.
func reorderArgs(app *cli.App, args []string) ([]string, error) {
	var flags, words []string
	commandWords := len(args) // how many words stand before any "--"
	for i := 1; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case arg == "--":
			commandWords, words, i = len(words), append(words, args[i+1:]...), len(args)
		case len(arg) < 2 || arg[0] != '-':
			words = append(words, arg)
		case !takesValue(app.Commands, name) || hasValue:
			flags = append(flags, arg)
		case i+1 == len(args):
			return nil, usage("", "%s needs a value", arg)
		default:
			flags, i = append(flags, arg+"="+args[i+1]), i+1
		}
	}
	isHelp := func(flag string) bool { return slices.Contains([]string{"-h", "--help", "-help"}, flag) }
	if commandWords > 0 && len(words) > 0 && words[0] == "help" {
		words, flags = words[1:], []string{"--help"}
	}
	switch {
	case slices.Contains(flags, "--version"),
		slices.Contains(flags, "-v") && len(words) == 0: // beside a task it is meant as verbose, and must not exit 0
		return []string{args[0], "--version"}, nil
	case len(words) == 0 && slices.ContainsFunc(flags, isHelp):
		return []string{args[0], "--help"}, nil
	case len(words) == 0:
		return nil, usage("agentrun init writes one, and agentrun --help tells the rest", "name a task file to run")
	}

	path := []string{args[0]}
	command := &cli.Command{Subcommands: app.Commands}
	for len(words) > 0 && len(path) <= commandWords && command.Command(words[0]) != nil {
		command, path, words = command.Command(words[0]), append(path, words[0]), words[1:]
	}
	if len(path) == 1 {
		if err := checkNotMistyped(app, words[0]); err != nil {
			return nil, err
		}
		command, path = app.Command("run"), append(path, "run")
	}
	if slices.ContainsFunc(flags, isHelp) {
		return append(path, "--help"), nil
	}
	for _, flag := range flags {
		if err := checkFlag(command, strings.Join(path[1:], " "), flag); err != nil {
			return nil, err
		}
	}
	if err := checkOnePolicy(flags); err != nil {
		return nil, err
	}
	return slices.Concat(path, flags, []string{"--"}, words), nil
}

// takesValue reports whether any of the commands has a flag of this name that is not a switch.
func takesValue(commands []*cli.Command, name string) bool {
	matches := func(flag cli.Flag) bool {
		_, isBool := flag.(*cli.BoolFlag)
		return !isBool && slices.Contains(flag.Names(), name)
	}
	return slices.ContainsFunc(commands, func(command *cli.Command) bool {
		return slices.ContainsFunc(command.Flags, matches) || takesValue(command.Subcommands, name)
	})
}

func checkFlag(command *cli.Command, commandName, arg string) error {
	spelt, value, hasValue := strings.Cut(arg, "=")
	name := strings.TrimLeft(spelt, "-")
	var names []string
	for _, flag := range command.Flags {
		names = append(names, flag.Names()...)
	}
	if slices.Contains(names, name) {
		// A script's unset variable must not drop a policy, or turn a replay into a paid run.
		if hasValue && value == "" {
			return usage("give it a value, or leave it out", "%s is empty", spelt)
		}
		return nil
	}
	hint := fmt.Sprintf("agentrun %s --help lists its flags", commandName)
	if meant := spelling.Nearest(name, names); meant != "" {
		hint = "did you mean " + dashed(meant) + "?"
	}
	return usage(hint, "%s has no flag %s", commandName, spelt)
}

// checkOnePolicy refuses a --policy that would take the place of another.
func checkOnePolicy(flags []string) error {
	inForce, source := os.Getenv(policyVariable), policyVariable
	for _, flag := range flags {
		file, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "policy=")
		if !ok {
			continue
		}
		if inForce != "" && !sameFile(inForce, file) {
			return usage("keep one, with the rules of both",
				"--policy %s would replace %s, which %s names", file, inForce, source)
		}
		inForce, source = file, "an earlier --policy"
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func dashed(flag string) string {
	if len(flag) == 1 {
		return "-" + flag
	}
	return "--" + flag
}

func checkNotMistyped(app *cli.App, word string) error {
	if _, err := os.Stat(word); err == nil || strings.ContainsAny(word, "./") {
		return nil
	}
	hint := "agentrun --help lists the commands"
	names := xslices.Map(app.Commands, func(command *cli.Command) string { return command.Name })
	if meant := spelling.Nearest(word, names); meant != "" {
		hint = "did you mean agentrun " + meant + "?"
	}
	return usage(hint, "%q is neither a command nor a task file", word)
}

// countingArguments lets the action run only with as many arguments as the command's ArgsUsage shows.
// There [NAME] is optional, and NAME... may repeat.
func countingArguments(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		shown, _, _ := strings.Cut(c.Command.ArgsUsage, " --")
		most := len(strings.Fields(shown))
		hint := "usage: " + strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage)
		if c.NArg() < most-strings.Count(shown, "[") {
			return usage(hint, "an argument is missing")
		}
		if c.NArg() > most && !strings.HasSuffix(shown, "...") {
			return usage(hint, "unexpected argument %q", c.Args().Get(most))
		}
		return action(c)
	}
}
