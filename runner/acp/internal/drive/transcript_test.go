package drive

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
)

func play(ctx context.Context, log *transcript, updates ...string) error {
	for _, update := range updates {
		if err := log.update(ctx, []byte(`{"update":{"sessionUpdate":`+update+`}}`)); err != nil {
			return err
		}
	}
	return nil
}

func chunk(text string) string {
	return `"agent_message_chunk","content":{"type":"text","text":"` + text + `"}`
}

func all[T event.Data](events []event.Event) (found []T) {
	for _, e := range events {
		if data, ok := e.Data.(T); ok {
			found = append(found, data)
		}
	}
	return found
}

func TestASecretThatSpansChunksIsMasked(t *testing.T) {
	ctx, log, _ := newLog(t)
	if err := play(ctx, log, chunk("It is "+key[:7]), chunk(key[7:])); err != nil {
		t.Fatal(err)
	}
	if words := log.endTurn(ctx, acp.StopReasonEndTurn); words != "It is [secret:KEY]" {
		t.Errorf("got %q", words)
	}
}

func TestEveryCallIsLoggedOnceAndFinished(t *testing.T) {
	ctx, log, events := newLog(t)
	err := play(ctx, log,
		`"tool_call","toolCallId":"a","title":"t","kind":"execute","status":"pending"`,
		`"tool_call_update","toolCallId":"a","status":"in_progress","rawInput":{"command":"make"}`,
		`"tool_call_update","toolCallId":"a","status":"completed"`,
		`"tool_call_update","toolCallId":"a","status":"completed"`,
		`"tool_call","toolCallId":"a","title":"t","kind":"read","status":"in_progress"`, // the id is used again
	)
	if err != nil {
		t.Fatal(err)
	}
	log.endTurn(ctx, acp.StopReasonEndTurn)
	started, finished := all[*event.ToolStarted](*events), all[*event.ToolFinished](*events)
	if len(started) != 2 || len(finished) != 2 || len(log.open) != 0 {
		t.Fatalf("%d calls started, %d finished, and %d are open", len(started), len(finished), len(log.open))
	}
	if !strings.Contains(started[0].Arguments, `"command":"make"`) || finished[0].IsError || !finished[1].IsError {
		t.Errorf("got %+v, %+v and %+v", started[0], finished[0], finished[1])
	}
	if warnings := all[*event.Warning](*events); len(warnings) != 1 || !strings.Contains(warnings[0].Message, "without asking") {
		t.Errorf("the denied command drew the warnings %v", warnings)
	}
}

func TestATurnAndEachCallTakeAStep(t *testing.T) {
	ctx, log, _ := newLog(t)
	log.job.Steps = 2
	if err := errors.Join(log.beginTurn(ctx), play(ctx, log, `"tool_call","toolCallId":"a","title":"t"`)); err != nil {
		t.Fatal(err)
	}
	err := play(ctx, log, `"tool_call","toolCallId":"b","title":"t"`)
	if ending, ok := errors.AsType[*event.Ending](err); !ok || ending.Code != "max_steps" {
		t.Errorf("the third step gave %v", err)
	}
}

func TestTheEventsAloneRestoreTheConversation(t *testing.T) {
	ctx, log, events := newLog(t)
	log.say(ctx, event.UserMessage{Kind: event.Prompt, Text: "first"})
	err := play(ctx, log, chunk("done"))
	log.endTurn(ctx, acp.StopReasonEndTurn)
	log.say(ctx, event.UserMessage{Kind: event.Prompt, Text: "second"})
	if err := errors.Join(err, play(ctx, log, `"tool_call","toolCallId":"a","title":"t","status":"in_progress"`)); err != nil {
		t.Fatal(err)
	}
	resumed := &transcript{}
	for _, e := range *events {
		resumed.apply(e)
	}
	for _, want := range []string{"<user>\nfirst\n</user>\n<you>\ndone\n</you>", "cut short"} {
		if !strings.Contains(resumed.recap(), want) {
			t.Errorf("%q lacks %q", resumed.recap(), want)
		}
	}
	if len(resumed.unanswered) != 1 || resumed.unanswered[0].Text != "second" || len(resumed.open) != 1 {
		t.Errorf("unanswered are %v, and open %v", resumed.unanswered, resumed.open)
	}
}

func TestCostIsTheGrowthOfTheSessionsTotal(t *testing.T) {
	var m meter
	for _, test := range []struct{ total, want float64 }{{2, 2}, {5, 3}, {1, 1}} { // the last is a new process
		m.addCost(&acp.Cost{Currency: "USD", Amount: test.total})
		m.addCost(&acp.Cost{Currency: "EUR", Amount: 100})
		if got := *m.take().CostUSD; got != test.want {
			t.Errorf("a total of %v cost %v, want %v", test.total, got, test.want)
		}
	}
}

func TestCachedTokensCountOnceWhetherOrNotTheInputHasThem(t *testing.T) {
	for _, input := range []int64{100, 40} {
		var m meter
		m.addTokens(&acp.Usage{InputTokens: input, CachedReadTokens: new(int64(60)), OutputTokens: 10, TotalTokens: 110})
		if usage := m.take(); usage.InputTokens != 100 || usage.CachedInputTokens != 60 {
			t.Errorf("with an input of %d: got %+v", input, usage)
		}
	}
}
