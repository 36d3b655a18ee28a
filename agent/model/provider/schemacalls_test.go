package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"agentrun/agent/model"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
)

const (
	readTurn   = `{"thought": "Look <first>.", "tool": "read_file", "arguments": {"path": "a.go"}}`
	answerTurn = `{"thought": "It is fine.", "tool": "final_answer", "arguments": {"answer":"Done."}}`
)

func startWithSchema(t *testing.T, format string, all ...reply) *talk {
	t.Helper()
	cfg := formats()[format]
	cfg.ToolCalls = "schema"
	return start(t, cfg, options{Replies: all})
}

func TestSchemaCallsLookNative(t *testing.T) {
	for format, key := range map[string]string{modeltest.Chat: "response_format", modeltest.Responses: "text"} {
		c := startWithSchema(t, format, reply{Text: readTurn}, reply{Text: answerTurn}, reply{Text: readTurn})
		first := c.step()
		if len(first.Calls) != 1 || first.Calls[0].Arguments != `{"path": "a.go"}` || first.Text != "Look <first>." {
			t.Fatalf("%s: got %+v", format, first)
		}
		if last := c.step(); last.Text != "Done." || last.Calls != nil {
			t.Errorf("%s: got %+v", format, last)
		}
		c.say("Again.")
		c.throughLog(true)
		if again := c.step(); again.Calls[0].ID == first.Calls[0].ID {
			t.Errorf("%s: two calls have the id %q", format, first.Calls[0].ID)
		}

		sent := c.sent()
		if sent.Tools != nil || !strings.Contains(sent.System, "read_file: Reads a file.") || !strings.Contains(c.field(key), "json_schema") {
			t.Errorf("%s: sent %s", format, sent.Body)
		}
		if sent.Messages[1].Text != readTurn || sent.Messages[3].Text != answerTurn {
			t.Errorf("%s: the model doesn't see its replies as it wrote them: %+v", format, sent.Messages)
		}
		if err := c.server.CheckPrefixes(); err != nil {
			t.Error(err)
		}
	}
}

func TestReplySchemaAllowsOneRightCall(t *testing.T) {
	c := startWithSchema(t, modeltest.Chat, reply{Text: answerTurn})
	c.req.Tools = append(c.req.Tools, event.ToolSpec{Name: "tree", Schema: json.RawMessage(
		`{"type":"object","properties":{"next":{"$ref":"#"},"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"number"}}}`)})
	c.step()
	var format struct {
		JSON struct{ Schema jsonschema.Schema } `json:"json_schema"`
	}
	if err := json.Unmarshal([]byte(c.field("response_format")), &format); err != nil {
		t.Fatal(err)
	}
	schema, err := format.JSON.Schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		readTurn: true, answerTurn: true,
		`{"thought":"","tool":"tree","arguments":{"next":{"n":1}}}`:   true,
		`{"thought":"","tool":"tree","arguments":{"next":{"n":"1"}}}`: false,
		`{"thought":"","tool":"read_file","arguments":{"path":1}}`:    false,
		`{"thought":"","tool":"no_such","arguments":{}}`:              false,
	} {
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(value); (err == nil) != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestOnlyAWholeReplyIsACall(t *testing.T) {
	for _, text := range []string{"```json\n" + readTurn + "\n```", "Try " + readTurn, readTurn + readTurn, `{"tool":"read_file"}`} {
		if e := startWithSchema(t, modeltest.Chat, reply{Text: text}).fails(model.Broken); !strings.Contains(e.Hint, "enforces") {
			t.Errorf("%s: got %+v", text, e)
		}
	}
	cut := startWithSchema(t, modeltest.Chat, reply{Text: readTurn[:70], Stop: modeltest.MaxTokens}).step()
	if cut.Stop != model.StopLength || len(cut.Calls) != 1 || cut.Calls[0].Name != "read_file" || cut.Text != "" {
		t.Errorf("a cut reply became %+v", cut)
	}
}

func TestSummariesHaveNoSchema(t *testing.T) {
	c := startWithSchema(t, modeltest.Chat, reply{Text: "A summary."})
	c.req.Tools = nil
	if got := c.step(); got.Text != "A summary." || c.field("response_format") != "" {
		t.Errorf("got %+v for %s", got, c.sent().Body)
	}
}
