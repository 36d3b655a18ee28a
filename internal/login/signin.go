package login

import "slices"

// The providers that sign in to a cloud.
const (
	Bedrock = "bedrock"
	Vertex  = "vertex"
)

// SignsIn reports whether a model gets its credentials from a cloud or a command, and not from one variable.
func SignsIn(provider string, keyCommand []string) bool {
	return provider == Bedrock || provider == Vertex || len(keyCommand) > 0
}

// SignInVariables lists the variables with which a command could sign in as the model does.
func SignInVariables(provider string, keyCommand []string) []string {
	switch {
	case provider == Bedrock:
		return slices.Concat(AWS.Names(), Job.Names())
	case provider == Vertex:
		return slices.Concat(Google.Names(), Job.Names())
	case len(keyCommand) > 0:
		return Job.Names()
	}
	return nil
}

// SignedOutEnv returns the variables, as NAME=VALUE, that keep a cloud's SDKs from finding the model's
// credentials by themselves, in the home folder or at the metadata service.
func SignedOutEnv(provider string) []string {
	switch provider {
	case Bedrock:
		return []string{
			"AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_CONFIG_FILE=/dev/null", "AWS_EC2_METADATA_DISABLED=true",
		}
	case Vertex:
		return []string{"GOOGLE_APPLICATION_CREDENTIALS=/dev/null"}
	}
	return nil
}
