package mcp

import (
	"encoding/json"
	"sync"
)

// taskTools knows the tools that can be called only as a task, which this client doesn't do.
// It reads the messages as the server sent them, since the SDK drops the field that says so.
type taskTools struct{ names sync.Map }

// learn takes any message, and heeds a list of tools.
func (t *taskTools) learn(data []byte) {
	var message struct {
		Result struct {
			Tools []struct {
				Name      string
				Execution struct{ TaskSupport string }
			}
		}
	}
	_ = json.Unmarshal(data, &message) // the SDK judges whether it is valid
	for _, tool := range message.Result.Tools {
		t.names.Store(tool.Name, tool.Execution.TaskSupport == "required")
	}
}

func (t *taskTools) has(name string) bool {
	required, _ := t.names.Load(name)
	return required == true
}
