package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"agentrun/agent/model"
	"agentrun/internal/excerpt"
)

// explain turns whatever ended the exchange into a class, a message and a hint.
func (x *Exchange) explain(err error) *model.Error {
	e := &model.Error{Class: model.Broken, Message: err.Error()}
	failure, answered := errors.AsType[*Failure](err)
	request, unconnected := errors.AsType[*url.Error](err)
	switch {
	case answered:
		failure.Body = []byte(x.redact(string(failure.Body))) // before an excerpt cuts a key in two
		e = x.explainFailure(failure)
	case !x.Posted():
		e.Class, e.Message = model.Rejected, "cannot encode the request: "+e.Message
	case errors.Is(context.Cause(x.ctx), errIdle):
		what := "the reply stalled"
		if x.response == nil {
			what = "no answer came"
		}
		e.Message = fmt.Sprintf("%s (idle_timeout is %s)", what, x.endpoint.IdleTimeout)
		e.Hint = "if the model is only slow, raise model.idle_timeout"
	case unconnected:
		e = explainConnect(request.Err) // without the URL, whose query may hold a key
	case errors.Is(err, io.ErrUnexpectedEOF):
		e.Message = errUnfinished.Error()
	}
	if x.endpoint.Advise != nil {
		x.endpoint.Advise(e)
	}
	e.Message = x.endpoint.URL.Host + ": " + oneLine(x.redact(e.Message), 1000)
	return e
}

func (x *Exchange) redact(text string) string {
	secrets := x.endpoint.Secrets
	if c := x.credential; c != nil {
		secrets = append(slices.Clip(secrets), c.Key, c.SessionToken)
	}
	for _, secret := range secrets {
		if len(secret) >= 8 { // a shorter one is a placeholder, and may be an ordinary word
			text = strings.ReplaceAll(text, secret, "[key]")
		}
	}
	return text
}

// explainConnect is for a request that got no response.
func explainConnect(err error) *model.Error {
	e := &model.Error{Class: model.Unavailable, Message: "the connection failed: " + err.Error()}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	switch {
	case untrusted:
		e.Class, e.Hint = model.Rejected, "to trust a private certificate authority, set SSL_CERT_FILE to its PEM file"
	case errors.Is(err, http.ErrSchemeMismatch):
		e.Class, e.Hint = model.Rejected, "start base_url with http://"
	case errors.Is(err, errProxyRefused):
		e.Class, e.Hint = model.Rejected, "check that the proxy allows this host, and its user and password in HTTPS_PROXY"
	case strings.Contains(e.Message, "proxyconnect"):
		e.Hint = "check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
	case errors.Is(err, syscall.ECONNREFUSED):
		e.Hint = "check that the server is running, and that base_url is its address"
	case unknownHost:
		e.Hint = "check base_url and the network; behind a proxy, set HTTPS_PROXY"
	}
	return e
}

func (x *Exchange) explainFailure(f *Failure) *model.Error {
	e := f.classify()
	switch {
	case e.Class == model.Auth:
		e.Hint = x.endpoint.AuthHint
	case e.Class == model.Billing:
		e.Hint = "check the account's credit and spending limits"
	case f.Status/100 == 3:
		e.Message = fmt.Sprintf("HTTP %d redirects to %s", f.Status, bareURL(f.Header.Get("Location")))
		e.Hint = "a redirect is not followed, because the key would go along; set base_url to the final address"
	case f.Status == http.StatusNotFound || f.Status == http.StatusMethodNotAllowed:
		e.Hint = "check the model's name, and base_url: the request went to " + x.path
		if strings.HasSuffix(x.path, "/responses") {
			e.Hint += "; a server without the Responses API needs api: chat"
		}
	}
	return e
}

func bareURL(s string) string {
	u, err := url.Parse(s)
	if err != nil || s == "" {
		return "another address"
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}

// oneLine puts a server's text on one printable line of about limit bytes.
func oneLine(s string, limit int) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(validUTF8(excerpt.Head(s, limit)), isGap), " ")
}
