package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"agentrun/agent/model/internal/wire"
	"agentrun/internal/envsubst"
)

// SecretVariables lists the key's variable, and those that the headers name.
func SecretVariables(cfg Config) []string {
	r, _ := find(cfg)
	var names []string
	note := func(name string) string {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
		return ""
	}
	note(cmp.Or(cfg.APIKeyEnv, r.keyVariable))
	for _, header := range slices.Sorted(maps.Keys(cfg.Headers)) {
		envsubst.Expand(cfg.Headers[header], note)
	}
	return names
}

// setEndpoint settles where requests go, and with which headers and credentials.
func setEndpoint(e *wire.Endpoint, cfg Config, r row, getenv func(string) string) (err error) {
	e.Header, e.IdleTimeout = http.Header{}, cmp.Or(cfg.IdleTimeout, defaultIdleTimeout)
	e.URL, err = baseURL(cfg, r)
	if err != nil {
		return err
	}
	if err := addHeaders(e, cfg, getenv); err != nil {
		return err
	}
	if err := addKey(e, cfg, r, getenv); err != nil {
		return err
	}
	var caFile string
	if e.URL.Scheme == "https" {
		caFile = getenv("SSL_CERT_FILE")
	}
	e.HTTP, err = wire.HTTPClient(caFile)
	if err != nil {
		return fmt.Errorf("cannot use SSL_CERT_FILE: %w", err)
	}
	return nil
}

func addHeaders(e *wire.Endpoint, cfg Config, getenv func(string) string) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(cfg.Headers)) {
		e.Header.Set(name, envsubst.Expand(cfg.Headers[name], func(variable string) string {
			value, err := secretValue(variable, getenv)
			if err != nil {
				problems = append(problems, fmt.Errorf("the model's header %s: %w", name, err))
			}
			e.Secrets = append(e.Secrets, value)
			return value
		}))
	}
	return errors.Join(problems...)
}

// secretValue trims the line ending that a key gets from a file or a paste.
func secretValue(variable string, getenv func(string) string) (string, error) {
	value := strings.TrimSpace(getenv(variable))
	switch {
	case value == "":
		return "", fmt.Errorf("%s is not set", variable)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("%s holds a line break or another control character", variable)
	}
	return value, nil
}

// baseURL accepts an address as providers' pages give it: bare, with the version, or with the whole path.
func baseURL(cfg Config, r row) (*url.URL, error) {
	u, err := url.Parse(cmp.Or(cfg.BaseURL, r.origin))
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return nil, errors.New("base_url is not an http or https URL")
	case u.User != nil:
		return nil, errors.New("base_url holds a user or password, which the run's log would keep")
	}
	path := strings.TrimRight(u.Path, "/")
	whole := false
	for _, suffix := range []string{"/chat/completions", "/responses", "/messages"} {
		if rest, ok := strings.CutSuffix(path, suffix); ok {
			path, whole = rest, true
			break
		}
	}
	if !whole && (path == "" || r.name == "anthropic" && !strings.HasSuffix(path, r.path)) {
		path += r.path
	}
	u.Path, u.RawPath, u.Fragment = cmp.Or(path, "/"), "", ""
	return u, nil
}
