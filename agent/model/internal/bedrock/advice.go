package bedrock

import (
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/wire"
)

// adviser returns a function that gives Bedrock's failures their class and their likely fix.
func adviser(region string) func(*model.Error) {
	return func(e *model.Error) {
		text := strings.ToLower(e.Message)
		says := func(parts ...string) bool { return wire.ContainsAny(text, parts...) }
		switch {
		case e.Class == model.RateLimited, says("service quota", "servicequotaexceeded"):
			e.Class = model.RateLimited
			e.Hint = "raise the model's quota in " + region + ", run fewer jobs at once, or use a global. inference profile"
		case says("http 424"): // the model itself failed
			e.Class = model.Unavailable
		case says("invalid_payment_instrument"):
			e.Class, e.Hint = model.Billing, "give the AWS account a valid payment method"
		case says("on-demand throughput"):
			e.Hint = "name an inference profile: put global., us. or eu. before the model's name"
		case says("access to the model", "use case details", "aws-marketplace", "not available for this account"):
			e.Hint = "the model isn't enabled for this account in " + region + "; enable it in the Bedrock console"
		case says("model identifier is invalid", "scoped to a valid region", "no such host"):
			e.Hint = "check model.region and the model's name: aws bedrock list-inference-profiles --region " + region +
				" lists what is served there"
		case says("signature expired", "signature not yet current"):
			e.Hint = "set this machine's clock"
		case e.Class == model.Auth && says("expired"):
			e.Hint = "the credentials have expired, and their source gave no newer ones; make them last as long as the run, " +
				"or use a source that renews them: web identity, a role, credential_process or model.api_key_command"
		case says("not authorized to perform"):
			e.Hint = "allow bedrock:InvokeModelWithResponseStream on the inference profile, and on its model in each region"
		}
	}
}
