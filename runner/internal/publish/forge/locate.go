package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Kind is a forge's software, as a task names it.
type Kind string

// Gitea stands for Forgejo too, and GitHub for GitHub Enterprise.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// apiPaths says where a self-hosted forge of each kind serves its API.
var apiPaths = map[Kind]string{GitHub: "/api/v3", GitLab: "/api/v4", Gitea: "/api/v1"}

// TokenVariable names the environment variable that holds the token by default.
func (k Kind) TokenVariable() string { return strings.ToUpper(string(k)) + "_TOKEN" }

// Location is where a repository is.
type Location struct {
	Kind    Kind
	API     string // with no slash at the end
	Git     string // the address to fetch and push at, without credentials
	Project string // OWNER/NAME, or on GitLab a longer path
}

// ErrUnknownKind means that neither the remote nor the API's address shows which forge it is.
var ErrUnknownKind = errors.New("can't tell which forge it is")

// Locate works out a repository's place from its remote's address. kind and api may be empty.
// No error repeats the address, which may hold a token.
func Locate(remote string, kind Kind, api string) (Location, error) {
	address, overSSH, err := parseRemote(remote)
	if err != nil {
		return Location{}, err
	}
	at := Location{API: strings.TrimRight(api, "/")}
	at.Kind = cmp.Or(kind, kindOfAPI(at.API), kindOfHost(address.Hostname()))
	if at.Kind == "" {
		return Location{}, fmt.Errorf("the remote is on %s: %w", address.Host, ErrUnknownKind)
	}
	site := address.Scheme + "://" + address.Host
	root, selfHosted := strings.CutSuffix(at.API, apiPaths[at.Kind])
	project := strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")
	switch {
	case overSSH && selfHosted: // an ssh address has neither the web server's port nor its path
		site = root
	case selfHosted && strings.HasPrefix(site+"/"+project, root+"/") && len(root) > len(site):
		site, project = root, strings.TrimPrefix(site+"/"+project, root+"/")
	}
	parts := strings.Split(project, "/")
	if len(parts) < 2 || slices.ContainsFunc(parts, func(part string) bool { return strings.Trim(part, ".") == "" }) {
		return Location{}, fmt.Errorf("the remote's path on %s is not OWNER/NAME", address.Host)
	}
	if extra := len(parts) - 2; extra > 0 && at.Kind != GitLab { // the forge is served below a path
		site, parts = site+"/"+escapePath(strings.Join(parts[:extra], "/")), parts[extra:]
	}
	at.Project = strings.Join(parts, "/")
	at.Git = site + "/" + escapePath(at.Project) + ".git"
	if host := address.Hostname(); at.API == "" && at.Kind == GitHub && isHostedGitHub(host) {
		at.API = "https://api." + host
	}
	at.API = cmp.Or(at.API, site+apiPaths[at.Kind])
	return at, nil
}

// parseRemote returns the web address that goes with a remote's, since a token is no use over ssh.
func parseRemote(remote string) (address *url.URL, overSSH bool, err error) {
	host, path, hasColon := strings.Cut(remote, ":")
	if hasColon && !strings.Contains(remote, "://") && !strings.Contains(host, "/") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	address, err = url.Parse(remote)
	schemes := []string{"http", "https", "ssh", "git+ssh", "git"}
	if err != nil || address.Hostname() == "" || !slices.Contains(schemes, address.Scheme) {
		return nil, false, errors.New("the remote is not an http, https or ssh address")
	}
	address.Host = strings.ToLower(address.Host)
	overSSH = !strings.HasPrefix(address.Scheme, "http")
	if overSSH {
		address.Scheme, address.Host = "https", strings.TrimSuffix(address.Host, ":"+address.Port())
	}
	switch address.Host {
	case "ssh.github.com", "www.github.com":
		address.Host = "github.com"
	case "altssh.gitlab.com":
		address.Host = "gitlab.com"
	}
	return address, overSSH, nil
}

func isHostedGitHub(host string) bool {
	return host == "github.com" || strings.HasSuffix(host, ".ghe.com")
}

func kindOfAPI(api string) Kind {
	for kind, path := range apiPaths {
		if strings.HasSuffix(api, path) {
			return kind
		}
	}
	return ""
}

func kindOfHost(host string) Kind {
	first, _, _ := strings.Cut(host, ".")
	switch {
	case first == "github" || isHostedGitHub(host):
		return GitHub
	case first == "gitlab":
		return GitLab
	case first == "gitea" || first == "forgejo" || host == "codeberg.org":
		return Gitea
	}
	return ""
}

// escapePath escapes each part of a path, and keeps the slashes.
func escapePath(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }
