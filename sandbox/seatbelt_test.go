package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// profileOf returns the job's profile past the fixed part, with its parameters filled in.
func profileOf(t *testing.T, j job) string {
	t.Helper()
	j.path, j.argv = "/bin/sh", []string{"sh", "-c", "true"}
	args := seatbeltArgs(&j)
	at := slices.Index(args, "-p")
	equal(t, "the command", strings.Join(args[at+2:], " "), "-- /bin/sh -c true")
	profile := args[at+1]
	equal(t, "open parentheses", strings.Count(profile, "(")-strings.Count(profile, ")"), 0)
	profile, ok := strings.CutPrefix(profile, seatbeltBase)
	equal(t, "denies by default", ok && strings.HasPrefix(seatbeltBase, "(version 1)\n(deny default)\n"), true)
	for pair := range slices.Chunk(args[:at], 2) {
		name, path, _ := strings.Cut(pair[1], "=")
		profile = strings.Replace(profile, `(param "`+name+`")`, path, 1)
	}
	return profile
}

func TestSeatbeltPutsDeeperRulesLast(t *testing.T) {
	equal(t, "profile", profileOf(t, job{view: view{
		writable: []string{"/w"},
		readOnly: []string{"/w/lib/.git"},
		readable: []string{"/state/outputs"},
		hidden:   []string{"/w/.env", "/state"},
	}}), `(deny file-read-data file-write* (subpath /state))
(allow file-read* file-read-data (subpath /state/outputs))
(allow file-read* file-read-data file-write* (subpath /w))
(deny file-read-data file-write* (subpath /w/.env))
(deny file-write* (subpath /w/lib/.git))
(deny file-write-unlink (literal /w))
(deny file-write-unlink (literal /w/lib))
(allow network-bind network-inbound network-outbound (subpath /w))
`)
}

func TestSeatbeltNetwork(t *testing.T) {
	equal(t, "none", profileOf(t, job{}), "")
	equal(t, "network rules in the fixed part", strings.Contains(seatbeltBase, "network"), false)
	equal(t, "a list", profileOf(t, job{ports: []uint16{5432}}), seatbeltTrust+"(allow network-outbound (remote tcp \"localhost:5432\"))\n")
	equal(t, "all", strings.Contains(profileOf(t, job{open: true}), `(allow network-outbound (remote ip "*:*")`), true)
}

func TestSeatbeltOrdersTheRulesForDevices(t *testing.T) {
	closed, opened := strings.Index(seatbeltBase, `"^/dev/(tty|r?disk)."`), strings.Index(seatbeltBase, `"^/dev/ttys[0-9]+$"`)
	equal(t, "a command's own terminals are opened after all are closed", 0 < closed && closed < opened, true)
	equal(t, "the fcntls that write are denied", strings.HasSuffix(seatbeltBase, "(deny system-fcntl (fcntl-command 80 110))\n"), true)
	equal(t, "the security server needs a network", strings.Contains(seatbeltBase, "SecurityServer"), false)
}

func TestSeatbeltPathsStayOutOfTheProfile(t *testing.T) {
	const odd = `/w "quoted" (folder)`
	args := seatbeltArgs(&job{argv: []string{"true"}, view: view{writable: []string{odd}}})
	if strings.Contains(args[slices.Index(args, "-p")+1], "quoted") || !slices.Contains(args, "P0="+odd) {
		t.Errorf("got %q", args)
	}
}
