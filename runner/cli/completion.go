package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"agentrun/runner/cli/internal/starter"
)

// Each script asks agentrun for the candidates, and falls back to file names.
const (
	bashCompletion = `_agentrun() {
  local IFS=$'\n'
  COMPREPLY=($(agentrun completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  if [[ $COMP_CWORD -eq 1 && ${COMP_WORDS[1]} != -* ]]; then
    COMPREPLY+=($(compgen -f -- "${COMP_WORDS[1]}"))
  fi
}
complete -o default -o filenames -F _agentrun agentrun
`
	zshCompletion = `_agentrun() {
  local -a found
  found=(${(f)"$(agentrun completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) && compadd -- $found
  (( $#found == 0 || CURRENT == 2 )) && _files
}
compdef _agentrun agentrun
`
	fishCompletion = `function __agentrun_words
  set -l before (commandline -opc)
  set -l partial (commandline -ct)
  agentrun completion words -- $before[2..] "$partial" 2>/dev/null
end
complete -c agentrun -a '(__agentrun_words)'
`
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", Usage: "print a shell's completion script", ArgsUsage: "bash|zsh|fish",
		Description: `Load it with: source <(agentrun completion bash)`,
		Action:      completion,
		Subcommands: []*cli.Command{{Name: "words", ArgsUsage: "[WORD]...", Hidden: true, Action: func(c *cli.Context) error {
			for _, word := range candidates(c.App, c.Args().Slice()) {
				fmt.Println(word)
			}
			return nil
		}}},
	}
}

func completion(c *cli.Context) error {
	script, ok := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Args().First()]
	if !ok {
		return usage("use bash, zsh or fish", "no completion for %q", c.Args().First())
	}
	fmt.Print(script)
	return nil
}

// candidates completes the last of the words.
func candidates(app *cli.App, words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	partial, before := words[len(words)-1], words[:len(words)-1]
	command := &cli.Command{Flags: app.Command("run").Flags, Subcommands: app.Commands}
	for len(before) > 0 && command.Command(before[0]) != nil {
		command, before = command.Command(before[0]), before[1:]
	}

	var all []string
	follows := func(flag string) bool { return len(before) > 0 && before[len(before)-1] == flag }
	switch {
	case follows("--sandbox"):
		all = []string{"auto", "bubblewrap", "landlock", "seatbelt", "none"}
	case follows("--format") && command.Name == "show":
		all = []string{"text", "markdown", "html", "atif"}
	case strings.HasPrefix(partial, "-"):
		for _, flag := range command.Flags {
			all = append(all, dashed(flag.Names()[0]))
		}
	case len(before) > 0:
	case command.Name == "init":
		all = starter.Names()
	case command.Name == "completion":
		all = []string{"bash", "zsh", "fish"}
	default:
		for _, sub := range command.Subcommands {
			if !sub.Hidden && sub.Name != "help" {
				all = append(all, sub.Name)
			}
		}
	}
	return slices.DeleteFunc(all, func(word string) bool { return !strings.HasPrefix(word, partial) })
}
