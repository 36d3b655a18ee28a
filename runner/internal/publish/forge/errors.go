package forge

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"agentrun/internal/event"
	"agentrun/internal/gitremote"
	"agentrun/internal/reason"
)

// statusError is a server's refusal of a request.
type statusError struct {
	request     string // the method and the path
	status      int
	message     string
	rateLimited bool
	wait        time.Duration // how long the server asks to be left alone
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%s: %d %s", e.request, e.status, http.StatusText(e.status))
	if e.message != "" {
		text += ": " + e.message
	}
	return text
}

// networkError is a request whose reply didn't arrive whole. It may have been carried out.
type networkError struct{ error }

func (e *networkError) Unwrap() error { return e.error }

// messageOf finds the words in an error's body. The forges differ, and a proxy may answer in HTML.
func messageOf(body []byte) string {
	var reply struct {
		Message, Error, Errors json.RawMessage
		Description            json.RawMessage `json:"error_description"`
	}
	text := string(body)
	if json.Unmarshal(body, &reply) == nil {
		text = ""
		for _, part := range []json.RawMessage{reply.Message, reply.Error, reply.Description, reply.Errors} {
			var plain string
			if json.Unmarshal(part, &plain) != nil {
				plain = string(part)
			}
			text += " " + plain
		}
	} else if strings.HasPrefix(strings.TrimSpace(text), "<") {
		return ""
	}
	return fmt.Sprintf("%.500s", strings.Join(strings.Fields(text), " "))
}

func statusOf(err error) int {
	if failure, ok := errors.AsType[*statusError](err); ok && !failure.rateLimited {
		return failure.status
	}
	return 0
}

// Transient reports whether trying again may help, and how long the server asked to wait first.
// What failed may have been carried out all the same, so look before repeating it.
func Transient(err error) (wait time.Duration, ok bool) {
	if failure, refused := errors.AsType[*statusError](err); refused {
		passing := failure.status >= http.StatusInternalServerError || failure.status == http.StatusRequestTimeout
		return failure.wait, passing && failure.wait <= maxRateLimitWait
	}
	_, lost := errors.AsType[*networkError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return 0, lost && !untrusted || errors.Is(err, io.ErrUnexpectedEOF)
}

// TooLong reports whether the forge, or a proxy before it, refused a text for its length.
func TooLong(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && (failure.status == http.StatusRequestEntityTooLarge ||
		strings.Contains(strings.ToLower(failure.message), "too long"))
}

// rights says what a token needs on each forge.
var rights = map[Kind]string{
	GitHub: "write access to contents and pull requests, and to issues for an issue's comment or labels; " +
		`a workflow's own token also needs the setting "Allow GitHub Actions to create and approve pull requests"`,
	GitLab: "the scope api and the Developer role, which CI_JOB_TOKEN lacks",
	Gitea:  "the scopes write:repository and write:issue, and write access to the repository",
}

// Explain names a failure of the forge or its git server, with the likely fix. variable holds the token.
func Explain(err error, at Location, variable string) *event.Ending {
	if ending, ok := errors.AsType[*event.Ending](err); ok {
		return ending
	}
	end := func(why reason.Reason, cause error) *event.Ending {
		return why.End("%s: %v", at.Project, cause)
	}
	if refusal, ok := errors.AsType[*gitremote.Refusal](err); ok {
		return end(reason.PushRefused, err).WithHint("%s", pushHint(refusal.Reason))
	}
	failure, ok := errors.AsType[*statusError](err)
	switch {
	case !ok:
		return end(reason.ForgeUnavailable, err).
			WithHint("check that %s and %s are right and can be reached, then publish again", at.API, at.Git)
	case failure.rateLimited:
		return end(reason.ForgeRateLimited, failure).
			WithHint("publish again in %s; what is done is not repeated", failure.wait)
	case failure.status < http.StatusBadRequest:
		return end(reason.ForgeNotFound, failure).
			WithHint("put the repository's present address in the remote, and in publish.api_url")
	case failure.status == http.StatusUnauthorized:
		return end(reason.ForgeToken, failure).
			WithHint("%s must hold a token for %s that has not expired", variable, at.API)
	case failure.status == http.StatusForbidden:
		return end(reason.ForgeToken, failure).WithHint("the token in %s needs %s", variable, rights[at.Kind])
	case failure.status == http.StatusNotFound:
		hint := "check the number, the remote and publish.api_url, " +
			"and that the token in " + variable + " can see the repository"
		if at.Kind == GitLab {
			hint += `; a merge request's number is written as in "!12"`
		}
		return end(reason.ForgeNotFound, failure).WithHint("%s", hint)
	case failure.status >= http.StatusInternalServerError:
		return end(reason.ForgeUnavailable, failure).WithHint("publish again later; what is done is not repeated")
	}
	return end(reason.ForgeRefused, failure).
		WithHint("change what the forge names, under publish in the task or on the forge, and publish again")
}

func pushHint(reason string) string {
	switch reason = strings.ToLower(reason); {
	case strings.Contains(reason, "refusing to allow") && strings.Contains(reason, "workflow"):
		return "the token needs the right to write workflows, or the policy should deny .github/workflows"
	case strings.Contains(reason, "cannot lock ref") || strings.Contains(reason, "failed to update ref"):
		return "the branch moved meanwhile, or another's name starts with its own and a slash: " +
			"publish again, or set pull_request.branch"
	}
	return "let the token's user push and force-push this branch, or set pull_request.branch to one that is not protected"
}

// missing is the error for a label or a reviewer that the forge doesn't have.
func missing(what, name, hint string) error {
	return reason.ForgeNotFound.End("the forge has no %s %q", what, name).WithHint("%s", hint)
}
