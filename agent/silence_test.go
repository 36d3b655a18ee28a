package agent

import (
	"context"
	"testing"

	"agentrun/agent/model"
)

func onlyThinks() model.Reply {
	reply := says("\n")
	reply.Reasoning = "I should read the file."
	return reply
}

func TestReasoningAloneIsNoAnswer(t *testing.T) {
	tr := newTrial(t, func(_ context.Context, req model.Request, _ func(model.Chunk)) (model.Reply, error) {
		if req.Messages[len(req.Messages)-1].Text == silentNotice {
			return says("done"), nil
		}
		return onlyThinks(), nil
	})
	if answer, err := tr.run(t.Context()); answer != "done" || err != nil {
		t.Errorf("got %q and %v, want the answer that followed the notice", answer, err)
	}
}

func TestAModelThatOnlyReasonsIsStuck(t *testing.T) {
	tr := newTrial(t, func(context.Context, model.Request, func(model.Chunk)) (model.Reply, error) { return onlyThinks(), nil })
	_, err := tr.run(t.Context())
	wantEnding(t, err, "stuck")
}
