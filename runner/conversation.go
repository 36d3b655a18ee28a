package runner

import (
	"context"

	"agentrun/internal/event"
)

// Conversation makes a part of a run the answer to one message from a person
// who stays at hand, and who may edit files between messages. The message's
// text is the task's prompt, or Resumption.Message.
type Conversation struct {
	RunID    string // for a new run: from runlog.NewID, or empty
	Attached string
	Images   []event.Image
	Warnings []string // for the log
}

// attach adds what came with the person's message, which is the last of those that open the part.
func (c *Conversation) attach(ctx context.Context, opening []event.UserMessage) {
	if c == nil || len(opening) == 0 {
		return
	}
	for _, warning := range c.Warnings {
		event.Warn(ctx, "%s", warning)
	}
	message := &opening[len(opening)-1]
	if message.Attached != "" && c.Attached != "" {
		message.Attached += "\n\n"
	}
	message.Attached += c.Attached
	message.Images = append(message.Images, c.Images...)
}

// endWithoutChanges ends a part in which the worker changed nothing. It is sent
// back for no repair, but exit 0 still vouches for the run's earlier changes.
func (r *run) endWithoutChanges(ctx context.Context) error {
	changed, err := r.checkout.Changed()
	if err != nil || len(changed) == 0 && len(r.journal.snapshot().FailedChecks) == 0 {
		return err
	}
	verdict, err := r.check(ctx)
	if err != nil {
		return err
	}
	if verdict.Ending != nil {
		verdict.Ending.Reason = "this message changed no file, and " + verdict.Ending.Reason
	}
	return r.conclude(ctx, verdict)
}
