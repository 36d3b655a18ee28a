package event

import "testing"

func TestParseGivesAnOlderMessageItsCode(t *testing.T) {
	// The texts are the released version's.
	const rolledBack = "While you were stopped, your work was rolled back. These files are as they were earlier, so look at them again: a"
	for fields, want := range map[string]MessageCode{
		`"kind":"notice","text":"` + rolledBack + `"`:                                                                           RolledBack,
		`"kind":"notice","text":"This run is close to its limit on steps: only a reply or two are left."`:                       WrapUp,
		`"kind":"notice","text":"The run is no longer close to a limit. There is no need to wrap up early: do the whole task."`: MoreRoom,
		`"kind":"reminder","text":"No file has changed, and this task needs a change. Describing it is not enough"`:             "no_changes",
		`"kind":"reminder","text":"This task must leave every file as it was. Undo your changes, then finish again."`:           "unexpected_changes",
		`"kind":"reminder","text":"You have not handed in a result for the work as it now stands."`:                             "no_output",

		`"kind":"steer","text":"` + rolledBack + `"`:                   "",
		`"kind":"notice","code":"wrap_up","text":"` + rolledBack + `"`: WrapUp,
		`"kind":"notice","code":"more_room","text":"In other words."`:  MoreRoom,
	} {
		e, err := Parse([]byte(`{"v":1,"type":"user_message",` + fields + `}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Data.(*UserMessage).Code; got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}
