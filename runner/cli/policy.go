package cli

import (
	"encoding/json"
	"fmt"

	"github.com/urfave/cli/v2"

	"agentrun/internal/event"
	"agentrun/policy"
	"agentrun/runner"
	"agentrun/runner/runlog"
)

func policyCommand() *cli.Command {
	return &cli.Command{
		Name: "policy", Usage: "try a task's policy without running it",
		Action: func(*cli.Context) error {
			return usage("agentrun policy --help tells of both", "policy needs check or replay")
		},
		Subcommands: []*cli.Command{{
			Name: "check", Usage: "judge one action; exit 0 allows, 3 denies", ArgsUsage: "TASK",
			Flags: []cli.Flag{
				textFlag("terminal", "judge the `COMMAND` line"),
				textFlag("read", "judge reading `PATH`"),
				textFlag("write", "judge writing `PATH`"),
				textFlag("fetch", "judge fetching `URL`"),
				textFlag("mcp", "judge calling `SERVER:TOOL`"),
				workspaceFlag(), policyFlag(),
			},
			Action: policyCheck,
		}, {
			Name: "replay", Usage: "judge past runs' calls again, and list the decisions that flip", ArgsUsage: "TASK RUN...",
			Flags:  []cli.Flag{workspaceFlag(), policyFlag()},
			Action: policyReplay,
		}},
	}
}

func policyCheck(c *cli.Context) error {
	var kinds []policy.Kind
	for _, kind := range []policy.Kind{policy.Terminal, policy.Read, policy.Write, policy.Fetch, policy.MCP} {
		if c.IsSet(string(kind)) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) != 1 {
		return usage(`as in --terminal "go test ./..."`, "give exactly one of --terminal, --read, --write, --fetch and --mcp")
	}
	judge, err := loadJudge(c, c.Args().First())
	if err != nil {
		return err
	}
	defer judge.Close()
	action, err := judge.Action(kinds[0], c.String(string(kinds[0])))
	if err != nil {
		return err
	}
	decision := judge.Decide(action)
	say("%s: %s\nrule: %s", verdict(decision.Allowed), oneLine(decision.Subject), oneLine(decision.Rule))
	if decision.Unsandboxed {
		say("It runs outside the sandbox.")
	}
	if decision.Allowed {
		return nil
	}
	say("The model is told: %s", decision.Message)
	return exit((&event.Ending{Status: event.Denied}).ExitCode())
}

func loadJudge(c *cli.Context, path string) (*runner.Judge, error) {
	t, opts, err := loadTask(c, path, rulesOnly)
	if err != nil {
		return nil, err
	}
	return runner.NewJudge(c.Context, t, opts, "")
}

func verdict(allowed bool) string {
	if allowed {
		return "allowed"
	}
	return "denied"
}

func policyReplay(c *cli.Context) error {
	judge, err := loadJudge(c, c.Args().First())
	if err != nil {
		return err
	}
	defer judge.Close()
	judged, flipped := 0, 0
	names := c.Args().Tail()
	for i := 0; i < len(names); i++ {
		name := names[i]
		dir, err := findRun(c, name)
		if err != nil {
			return err
		}
		stored, err := runlog.Load(dir)
		if err != nil {
			return err
		}
		for _, attempt := range stored.Result.Attempts { // each has its decisions in a log of its own
			names = append(names, runlog.AttemptDir(dir, attempt.Number))
		}
		for _, e := range stored.Events {
			then, ok := e.Data.(*event.Permission)
			if !ok || then.Action == nil {
				continue
			}
			var action policy.Action
			if err := json.Unmarshal(then.Action, &action); err != nil {
				return fmt.Errorf("%s: event %d: %w", dir, e.Seq, err)
			}
			judged++
			if now := judge.Decide(action); now.Allowed != then.Allowed {
				flipped++
				say("%s #%d %s %s\n  was %s (%s), now %s (%s)",
					oneLine(name), e.Seq, oneLine(string(action.Kind)), oneLine(action.Subject()),
					verdict(then.Allowed), oneLine(then.Rule), verdict(now.Allowed), oneLine(now.Rule))
			}
		}
	}
	say("%d of %d decisions flip", flipped, judged)
	return nil
}
