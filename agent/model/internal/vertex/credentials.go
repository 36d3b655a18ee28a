package vertex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"agentrun/agent/model"
	"agentrun/internal/login"
)

const scope = "https://www.googleapis.com/auth/cloud-platform"

var errNoCredentials = errors.New("found no application default credentials")

// Credentials returns the cache of the tokens from Google's application default credentials.
func Credentials(getenv func(string) string) *login.Cache {
	path := login.GoogleFile(getenv)
	return login.Shared("GOOGLE_ACCESS_TOKEN", []string{path}, func(ctx context.Context) (*login.Credential, error) {
		ctx, cancel := context.WithTimeout(ctx, login.Timeout)
		defer cancel()
		login.Discover(getenv) // token files are replaced as they expire
		watch := &watchedTransport{ctx: ctx}
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: watch})
		token, source, err := fetchToken(ctx, path, getenv)
		if err == nil {
			return &login.Credential{Key: token.AccessToken, Expires: token.Expiry, Source: source}, nil
		}
		e := &model.Error{
			Class: model.Auth, Message: "cannot sign in to Google Cloud: " + strings.Join(strings.Fields(err.Error()), " "),
			Hint: "check " + path + "; for workload identity, also the pool's conditions and the identity token's age",
		}
		if errors.Is(err, errNoCredentials) {
			e.Hint = "set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login"
		} else if watch.outage {
			e.Class, e.Hint = model.Unavailable, "check that this machine can reach the service that issues its tokens"
		}
		return nil, e
	})
}

// fetchToken makes its token source anew each time, since an old one would give a refused token again.
func fetchToken(
	ctx context.Context, path string, getenv func(string) string,
) (token *oauth2.Token, source string, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && getenv("GOOGLE_APPLICATION_CREDENTIALS") == "" {
		if strings.EqualFold(getenv("NO_GCE_CHECK"), "true") || !metadata.OnGCE() {
			return nil, "", errNoCredentials
		}
		token, err = google.ComputeTokenSource("", scope).Token()
		return token, "this machine's service account", err
	} else if err != nil {
		return nil, "", err
	}
	// The file is the user's own, so it may be of any type.
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal(data, &file) != nil {
		return nil, "", fmt.Errorf("%s is not a credential file in JSON", path)
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, file.Type, scope)
	if err != nil {
		return nil, "", err
	}
	token, err = credentials.TokenSource.Token()
	return token, "Google credentials of the type " + string(file.Type), err
}

// watchedTransport tells an outage from a refusal, which the library's errors don't.
// It also lends each request the context, which not every source does.
type watchedTransport struct {
	ctx    context.Context
	outage bool
}

func (w *watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(w.ctx))
	w.outage = err != nil || resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests
	return resp, err
}
