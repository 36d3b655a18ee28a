package event_test

import (
	"fmt"
	"log"

	"agentrun/runner/event"
)

func ExampleParse() {
	line := `{"v":1,"seq":7,"time":"2030-01-31T12:00:00.000Z","type":"check","name":"tests","exit_code":2}`
	e, err := event.Parse([]byte(line))
	if err != nil {
		log.Fatal(err)
	}
	if check, ok := e.Data.(*event.Check); ok {
		fmt.Println(e.Seq, check.Name, check.ExitCode)
	}
	// Output: 7 tests 2
}
