package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/diag"
	"agentrun/internal/event"
	"agentrun/internal/excerpt"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/spool"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/task"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

const (
	// Each part of the first message gets at least minPart bytes, and defaultPart if the model's window is unknown.
	minPart, defaultPart = 2 << 10, 256 << 10
	maxFirstMessage      = 4 << 20
)

// part is something in the first message that may have to be cut.
type part struct {
	size int64
	// fit puts the part in its place, within about room bytes, and returns how many it took.
	fit func(room int) (int, error)
}

// firstMessage is the task's prompt with its context, and then the failures that call for the model.
func (r *run) firstMessage(ctx context.Context, failures string) (event.UserMessage, error) {
	defer diag.Phase(ctx, "context")()
	message := event.UserMessage{Kind: event.Prompt, Text: r.Task.Prompt}
	if err := r.requirePrograms(ctx, r.remainingSteps()...); err != nil {
		return message, err
	}
	room, known := r.firstMessageRoom()
	var parts []part
	if known {
		parts = r.variableParts(ctx, &message.Text)
	}
	room -= len(message.Text) + len(failures)
	for _, variable := range parts {
		room += int(variable.size)
	}

	texts := make([]string, len(r.Task.Context))
	images := make([][]event.Image, len(texts))
	for i, entry := range r.Task.Context {
		if entry.Run == nil {
			parts = append(parts, r.filePart(ctx, entry.File, &texts[i], &images[i]))
			continue
		}
		output, err := r.commandPart(ctx, *entry.Run, max(room, minPart), &texts[i])
		if err != nil {
			return message, err
		}
		parts = append(parts, output)
	}

	// The small ones go first, and leave what they don't need to the large.
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.size, b.size) })
	for i, p := range parts {
		took, err := p.fit(max(room/(len(parts)-i), minPart))
		if err != nil {
			return message, err
		}
		room -= took
	}
	if failures != "" {
		texts = append(texts, failures)
	}
	message.Attached, message.Images = strings.Join(texts, "\n\n"), slices.Concat(images...)
	return message, nil
}

// firstMessageRoom is in bytes: half of the model's window, which leaves the other half for its work.
// Every later request repeats the message, so it also takes no more than a quarter of the run's budget.
func (r *run) firstMessageRoom() (room int, known bool) {
	if len(r.models) == 0 || r.models[0].ContextWindow == 0 { // an agent, or agentrun check
		return len(r.Task.Prompt) + defaultPart*max(len(r.Task.Context), 1), false
	}
	m, limits := r.models[0], r.Task.Limits
	tokens := float64(m.ContextWindow) / 2
	if limits.Tokens > 0 {
		tokens = min(tokens, float64(limits.Tokens)/4)
	}
	if limits.CostUSD > 0 && m.Price != nil && m.Price.Input > 0 {
		tokens = min(tokens, limits.CostUSD/4/m.Price.Input*1e6)
	}
	const bytesPerToken = 3 // logs and diffs are dense
	return int(min(tokens*bytesPerToken, maxFirstMessage)), true
}

// warnOfGap tells the reader that the model was given less than the task meant to give it.
func warnOfGap(ctx context.Context, format string, args ...any) {
	event.Emit(ctx, &event.Warning{Message: fmt.Sprintf(format, args...), ContextGap: true})
}

// variableParts returns the long values in the prompt, such as a log from --var-file.
func (r *run) variableParts(ctx context.Context, prompt *string) (parts []part) {
	for _, name := range slices.Sorted(maps.Keys(r.Task.Vars)) {
		value := r.Task.Vars[name]
		if len(value) <= spool.Limit || !strings.Contains(*prompt, value) {
			continue
		}
		times := strings.Count(*prompt, value)
		parts = append(parts, part{int64(times * len(value)), func(room int) (int, error) {
			whole := excerpt.New(room)
			_, _ = whole.Write([]byte(r.outputs.Clean(value)))
			text, gap := whole.Cut(room/times, "commands have all of it in $"+task.VarEnv(name)+"_FILE")
			if gap.Bytes > 0 {
				*prompt = strings.ReplaceAll(*prompt, value, text)
				warnOfGap(ctx, "the variable %s is cut in the prompt: %s", name, gap)
			}
			return times * len(text), nil
		}})
	}
	return parts
}

func (r *run) filePart(ctx context.Context, path string, text *string, images *[]event.Image) part {
	p := part{fit: func(room int) (int, error) {
		file, gap, err := tools.AttachWithin(event.WithCall(ctx, "", event.PhaseContext), r.checkout.Workspace, path, room)
		if err != nil {
			return 0, reason.ContextFailed.Wrap(fmt.Errorf("attach %s: %w", path, err))
		}
		if gap != "" {
			warnOfGap(ctx, "the context file %s is not whole: %s", path, gap)
		}
		*text, *images = fmt.Sprintf("<file path=%q>\n%s\n</file>", path, strings.TrimSuffix(file.Text, "\n")), file.Images
		return len(*text), nil
	}}
	if info, err := os.Stat(fspath.From(r.checkout.Root, path)); err == nil { // fit reports a failure
		p.size = info.Size()
	}
	return p
}

// commandPart runs a context command, and keeps up to most bytes of its output.
func (r *run) commandPart(ctx context.Context, command task.Command, most int, text *string) (part, error) {
	whole := excerpt.New(most)
	masked := r.outputs.Mask.Writer(whole)
	plain := spool.Uncoloured(masked)
	try := func(ctx context.Context, cmd workspace.Command) (workspace.Outcome, error) {
		cmd.Tee = plain
		return r.checkout.Try(ctx, cmd)
	}
	outcome, err := checkout.Execute(ctx, event.PhaseContext, command, try)
	_, _ = plain.Close(), masked.Close() // a Buffer takes everything
	if err != nil {
		return part{}, err
	}
	if outcome.TimedOut {
		warnOfGap(ctx, "the context command %q was killed after %s", command.Name, outcome.Timeout)
	} else if outcome.ExitCode != 0 {
		lines := strings.TrimSpace(outcome.Output)
		warnOfGap(ctx, "the context command %q failed with exit status %d: %s", command.Name, outcome.ExitCode,
			cmp.Or(strings.ToValidUTF8(lines[max(strings.LastIndexByte(lines, '\n')+1, len(lines)-200):], ""), "no output"))
	}
	return part{whole.Size(), func(room int) (int, error) {
		where := "run the command again for them"
		if outcome.OutputFile != "" {
			where = "read_file shows them in " + filepath.Join(r.dir, outcome.OutputFile)
		}
		var gap excerpt.Gap
		outcome.Output, gap = whole.Cut(room, where)
		if gap.Bytes > 0 {
			warnOfGap(ctx, "the output of the context command %q is not whole: %s", command.Name, gap)
		}
		*text = describeOutput(command, outcome)
		return len(*text), nil
	}}, nil
}

func describeOutput(command task.Command, outcome workspace.Outcome) string {
	return fmt.Sprintf("<output of=%q>\n%s\n</output>", command.Run, strings.ReplaceAll(outcome.Text(), "\x00", "\ufffd"))
}

// describeSkipIf tells the model why it is needed, unless a context command is going to.
func (r *run) describeSkipIf(outcome workspace.Outcome) string {
	command := *r.Task.SkipIf
	same := func(entry task.Context) bool { return entry.Run != nil && entry.Run.Run == command.Run }
	if slices.ContainsFunc(r.Task.Context, same) {
		return ""
	}
	return "There would be nothing to do if this command had succeeded:\n" + describeOutput(command, outcome)
}
