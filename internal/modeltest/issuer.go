package modeltest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// Issued is how every secret that an Issuer hands out, or asks for, begins.
	Issued = "dummy-issued-"
	// JobToken is what a CI job or a container shows to get its IdentityToken or its credentials.
	JobToken = Issued + "job-0123456789"
	// IdentityToken is what a cloud exchanges for credentials.
	IdentityToken = Issued + "identity-0123456789"
)

// Issuer stands, on loopback, for whatever hands out a cloud's credentials: STS, a container's or an
// instance's metadata, Google's token service, and a CI system's identity tokens.
type Issuer struct {
	URL string

	uses     int
	lifetime time.Duration

	mu    sync.Mutex
	count int
	used  map[string]int
}

// NewIssuer starts an issuer whose credentials say that they last for lifetime, and expire after so many requests.
func NewIssuer(t testing.TB, uses int, lifetime time.Duration) *Issuer {
	i := &Issuer{uses: uses, lifetime: lifetime, used: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Used returns how many different credentials have been shown to Authorize.
func (i *Issuer) Used() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.used)
}

// SecretKey returns the secret that goes with an AWS key's id.
func SecretKey(id string) string { return Issued + "secret/" + id }

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	const roles = "/latest/meta-data/iam/security-credentials/"
	i.mu.Lock()
	i.count++
	id, token := fmt.Sprint("ASIADUMMY", i.count), fmt.Sprint(Issued, "token-", i.count, "-end")
	i.mu.Unlock()
	expires := time.Now().Add(i.lifetime).UTC().Format(time.RFC3339Nano)
	shown := r.FormValue("WebIdentityToken") + r.FormValue("subject_token") + r.FormValue("refresh_token")

	switch path := r.URL.Path; {
	case path == "/identity" && bearer(r.Header) == JobToken:
		fmt.Fprint(w, encode(object{"value": IdentityToken}))
	case path == "/" && (shown == IdentityToken || sigV4.MatchString(bearer(r.Header))):
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials>`+
			`<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>`+
			`<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
			r.FormValue("Action"), id, SecretKey(id), token, expires)
	case path == "/latest/api/token":
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprint(w, "session")
	case path == roles:
		fmt.Fprint(w, "role")
	case path == roles+"role", path == "/container" && bearer(r.Header) == JobToken:
		fmt.Fprint(w, encode(object{
			"Code": "Success", "AccessKeyId": id, "SecretAccessKey": SecretKey(id), "Token": token, "Expiration": expires,
		}))
	case path == "/token" && (shown == IdentityToken || r.FormValue("assertion") != ""),
		path == "/computeMetadata/v1/instance/service-accounts/default/token":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encode(object{"access_token": token, "token_type": "Bearer", "expires_in": int(i.lifetime.Seconds())}))
	default:
		http.Error(w, "not accepted: "+shown, http.StatusBadRequest)
	}
}

var sigV4 = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// Authorize is for Options.Authorize. It takes a bearer token that begins with Issued, or a signature by a SecretKey.
func (i *Issuer) Authorize(req Request) (status int, message string) {
	credential, status := bearer(req.Header), http.StatusUnauthorized
	if parts := sigV4.FindStringSubmatch(credential); parts != nil {
		credential, status = SecretKey(parts[1]), http.StatusForbidden
		if signV4(req, credential, parts[2], parts[3]) != parts[4] {
			return status, "The request signature we calculated does not match the signature you provided."
		}
	}
	if !strings.HasPrefix(credential, Issued) {
		return status, "The security token included in the request is invalid."
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.used[credential]++
	if i.used[credential] > i.uses {
		return status, "The security token included in the request is expired: " + credential
	}
	return 0, ""
}

// signV4 works out SigV4 by AWS's description, for a request with no query.
func signV4(req Request, secret, scope, signedHeaders string) string {
	segments := strings.Split(req.URL, "/")
	for i := range segments {
		segments[i] = url.QueryEscape(segments[i])
	}
	canonical := []byte("POST\n" + strings.Join(segments, "/") + "\n\n")
	for name := range strings.SplitSeq(signedHeaders, ";") {
		canonical = fmt.Appendf(canonical, "%s:%s\n", name, strings.Join(req.Header.Values(name), ","))
	}
	canonical = fmt.Appendf(canonical, "\n%s\n%x", signedHeaders, sha256.Sum256(req.Body))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", req.Header.Get("X-Amz-Date"), scope, sha256.Sum256(canonical))

	key := []byte("AWS4" + secret)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key)
}
