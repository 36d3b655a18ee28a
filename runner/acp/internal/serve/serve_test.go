package serve

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/event"
)

func TestPromptsAreSplitIntoWordsAndAttachments(t *testing.T) {
	c := &session{cwd: "/link", root: "/repo"}
	const fix = `{"type":"text","text":"Fix"},`
	for _, test := range []struct{ blocks, words, attached, problem string }{
		{blocks: fix + `{"type":"resource_link","name":"n","uri":"file:///link/caf%C3%A9.go#L2"}`, words: "Fix café.go#L2"},
		{blocks: fix + `{"type":"resource_link","name":"n","uri":"file:///repo2/a.go"}`, words: "Fix /repo2/a.go"},
		{
			blocks: fix + `{"type":"resource","resource":{"uri":"file:///repo/a.go","text":"unsaved\n"}}`,
			words:  "Fix a.go", attached: "<file path=\"a.go\">\nunsaved\n</file>",
		},
		{blocks: `{"type":"image","mimeType":"image/png","data":"R0lGODlh"}`, words: "See the image."},
		{blocks: `{"type":"image","mimeType":"image/png","data":"dGV4dA=="}`, problem: "is not a PNG"},
		{blocks: `{"type":"audio","mimeType":"audio/wav","data":""}`, problem: "can hold only"},
		{blocks: `{"type":"text","text":" "}`, problem: "is empty"},
	} {
		var blocks []acp.ContentBlock
		if err := json.Unmarshal([]byte("["+test.blocks+"]"), &blocks); err != nil {
			t.Fatal(err)
		}
		words, conversation, err := c.readPrompt(blocks)
		if (err != nil) != (test.problem != "") || !strings.Contains(fmt.Sprint(err), test.problem) {
			t.Errorf("%s: got the error %v, want %q", test.blocks, err, test.problem)
		} else if err == nil && (words != test.words || conversation.Attached != test.attached) {
			t.Errorf("%s: got %q with %q", test.blocks, words, conversation.Attached)
		}
	}
}

func TestStopReasons(t *testing.T) {
	for _, test := range []struct {
		status event.Status
		code   string
		want   acp.StopReason // empty for an error
	}{
		{event.Failed, "checks_failed", acp.StopReasonEndTurn},
		{event.Refused, "refusal", acp.StopReasonRefusal},
		{event.Cancelled, "cancelled", acp.StopReasonCancelled},
		{event.Limit, "max_cost", acp.StopReasonMaxTokens},
		{event.Limit, "max_steps", acp.StopReasonMaxTurnRequests},
		{event.ProviderError, "auth", ""},
		{event.EnvironmentError, "setup_failed", ""},
	} {
		got, ok := stopReason(event.Result{Status: test.status, ReasonCode: test.code})
		if got != test.want || ok != (test.want != "") {
			t.Errorf("%s: got %q, %t; want %q", test.code, got, ok, test.want)
		}
	}
}

func TestTheTransportAnswersBadLinesAndDeliversEveryAnswerBeforeItCloses(t *testing.T) {
	const request, answer = `{"jsonrpc":"2.0","id":7,"method":"m"}`, `{"jsonrpc":"2.0","id":7,"result":{}}`
	var out bytes.Buffer
	wire := newTransport(&out)
	closing := make(chan struct{})
	go func() { // the library, which answers only once the client has gone
		line, _ := bufio.NewReader(wire.filtered).ReadString('\n')
		if line != request+"\n" {
			t.Errorf("the library got %q", line)
		}
		<-closing
		_, _ = wire.Write([]byte(answer + "\n"))
	}()
	wire.read(strings.NewReader("not JSON\n[]\n" + request + "\r\n"))
	close(closing)
	wire.close()
	got := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(got) != 3 || !strings.Contains(got[0], "-32700") || !strings.Contains(got[1], "-32600") || got[2] != answer {
		t.Errorf("the client got %q", got)
	}
}
