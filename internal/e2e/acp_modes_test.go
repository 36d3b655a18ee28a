package e2e_test

import "testing"

func TestACPAgentsMode(t *testing.T) {
	t.Parallel()
	const (
		modes  = `SESSION='"modes":{"currentModeId":"auto","availableModes":[{"id":"auto"},{"id":"default"},{"id":"plan"}]}'`
		option = `SESSION='"configOptions":[{"id":"m","category":"mode","currentValue":"auto","options":[{"value":"plan"}]}]'`
		turn   = "\nbegin; update current_mode_update '\"currentModeId\":\"auto\"'; fix; end; receive"
	)
	for name, c := range map[string]struct{ session, key, want string }{
		"the one that asks": {modes, "", `"modeId":"default"`},
		"the task's":        {modes, "mode: plan", `"modeId":"plan"`},
		"a config option":   {option, "mode: plan", `"configId":"m","value":"plan"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newACPAgent(t, c.session+turn, c.key, acpRules)
			a.run(0)
			acpHas(t, contentOf(t, a.shared, "answers"), c.want)
			acpHas(t, contentOf(t, a.out, "events.jsonl"), `went into its mode \"auto\"`)
		})
	}
	a := newACPAgent(t, modes+turn, "mode: yolo", acpRules)
	acpHas(t, a.run(7), "agent_mode changed=false")
	acpHas(t, contentOf(t, a.out, "result.json"), "it has auto, default, plan")
}

func TestACPAgentsCostAndTitles(t *testing.T) {
	t.Parallel()
	a := newACPAgent(t, `LOADS=true
titled() {
  ask session/request_permission '"toolCall":{"toolCallId":"'$1'","kind":"'$2'","title":"'"$3"'"},
    "options":[{"optionId":"yes","kind":"allow_once","name":"y"},{"optionId":"no","kind":"reject_once","name":"n"}]' $1
}
send() { printf '{"jsonrpc":"2.0",%s}\n' "${1//$'\n'/}"; }
cost() { update usage_update '"used":1,"size":9,"cost":{"currency":"USD","amount":'$1'}'; }
begin
if [[ $opened == *session/load* ]]; then
  cost 1.25; fix
else
  cost 0.25
  titled allowed execute 'sh calc.sh'
  titled denied execute 'uname -a'
  titled prose execute 'Find the system name'
  titled page fetch 'Fetching https://example.invalid/a'
  titled pages fetch 'Fetching https://example.invalid/a and https://other.invalid/'
  cost 0.5; touch a.txt
fi
answer '{"stopReason":"end_turn","usage":{"inputTokens":10,"cachedReadTokens":90,"outputTokens":5,"totalTokens":105}}'; receive`, "", `
policy: {write: allow, terminal: {default: allow, deny: ["uname *"]}, fetch: {allow: [example.invalid]}}
checks: [sh test.sh]`)
	acpHas(t, a.run(0), "verified=true", "{execute uname -a terminal.deny", "{execute Find the system name builtin: unclear request}")
	acpHas(t, contentOf(t, a.shared, "answers"), `allowed "result":{"outcome":{"optionId":"yes"`,
		`page "result":{"outcome":{"optionId":"yes"`, `pages "result":{"outcome":{"optionId":"no"`)
	acpHas(t, contentOf(t, a.out, "result.json"), `"cost_usd": 1.25`, `"input_tokens": 200`, `"cached_input_tokens": 180`)
}
