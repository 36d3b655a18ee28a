package mcp

import (
	"bytes"
	"encoding/json"
	"io"
	"sync"
)

// listRecorder reads lists of tools as the server sent them, since the SDK drops the field execution.
type listRecorder struct {
	mu       sync.Mutex
	open     int // lists under way
	streams  map[io.Reader][]byte
	taskOnly map[string]bool // by name: the tool can be called only as a task, which this client doesn't do
}

// record keeps what was read from a stream, while a list is under way.
func (t *listRecorder) record(stream io.Reader, data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open > 0 && len(t.streams[stream]) < 2*maxMessage {
		t.streams[stream] = append(t.streams[stream], data...)
	}
}

// during learns from what arrives while list runs.
func (t *listRecorder) during(list func()) {
	t.mu.Lock()
	if t.streams == nil {
		t.streams, t.taskOnly = map[io.Reader][]byte{}, map[string]bool{}
	}
	t.open++
	t.mu.Unlock()

	list()

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, data := range t.streams {
		t.learn(data)
	}
	t.open--
	if t.open == 0 {
		clear(t.streams)
	}
}

// learn takes JSON messages, bare or as server-sent events.
func (t *listRecorder) learn(data []byte) {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		var payload []byte
		for line := range bytes.Lines(data) {
			if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				payload = append(payload, rest...)
			}
		}
		data = payload
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var message struct {
			Result struct {
				Tools []struct {
					Name      string
					Execution struct{ TaskSupport string }
				}
			}
		}
		if decoder.Decode(&message) != nil {
			return
		}
		for _, tool := range message.Result.Tools {
			t.taskOnly[tool.Name] = tool.Execution.TaskSupport == "required"
		}
	}
}

func (t *listRecorder) needsTask(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.taskOnly[name]
}
