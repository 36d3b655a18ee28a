// Package hosts parses and matches the entries of a network list.
package hosts

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Local is the name of every loopback entry, however it was spelled.
const Local = "localhost"

// A Rule is one entry of a network list, or one destination.
type Rule struct {
	Host string // lower case: a name, an address or *.domain
	Port uint16 // 0 stands for every port
}

// Parse reads an entry: a name or an address, or *.domain, with or without a port.
func Parse(entry string) (Rule, error) {
	if strings.Contains(entry, "/") {
		return Rule{}, fmt.Errorf("%q is not a host: leave out the scheme and the path, as in example.com", entry)
	}
	rule := Rule{Host: entry}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return Rule{}, fmt.Errorf("%q has a bad port: use a number from 1 to 65535", entry)
		}
		rule = Rule{Host: host, Port: uint16(n)}
	}
	if addr, err := netip.ParseAddr(strings.Trim(rule.Host, "[]")); err == nil && addr.Zone() == "" {
		rule.Host = Name(addr)
	} else {
		rule.Host = strings.TrimSuffix(rule.Host, ".")
		if !validName(strings.TrimPrefix(rule.Host, "*.")) {
			return Rule{}, fmt.Errorf("%q is not a host: "+
				"use example.com, *.example.com, example.com:8443 or localhost:PORT", entry)
		}
		rule.Host = strings.ToLower(rule.Host)
	}
	if rule.Host == Local && rule.Port == 0 {
		return Rule{}, fmt.Errorf("%q needs a port, as in localhost:5432", entry)
	}
	return rule, nil
}

// Name spells an address as a Rule does.
func Name(addr netip.Addr) string {
	name := addr.Unmap().String()
	if name == "127.0.0.1" || name == "::1" {
		return Local
	}
	return name
}

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, allowed) != "" {
			return false
		}
	}
	return len(name) <= 253
}

func (r Rule) String() string {
	if r.Port == 0 {
		return r.Host
	}
	return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
}

func (r Rule) coversHost(host string) bool {
	domain, wild := strings.CutPrefix(r.Host, "*")
	if _, err := netip.ParseAddr(host); err == nil {
		wild = false
	}
	return r.Host == host || wild && strings.HasSuffix(host, domain)
}

func (r Rule) coversPort(port uint16) bool { return r.Port == 0 || r.Port == port }

// Intersect returns what both rules allow, if anything.
func (r Rule) Intersect(other Rule) (Rule, bool) {
	both := Rule{Host: r.Host, Port: max(r.Port, other.Port)}
	if r.coversHost(other.Host) {
		both.Host = other.Host
	}
	return both, other.coversHost(both.Host) && r.coversPort(both.Port) && other.coversPort(both.Port)
}

// A List allows what any of its rules allows.
type List []Rule

// ParseList reads every entry.
func ParseList(entries []string) (List, error) {
	var list List
	for _, entry := range entries {
		rule, err := Parse(entry)
		if err != nil {
			return nil, err
		}
		list = append(list, rule)
	}
	return list, nil
}

// Allows reports whether a rule covers the destination.
func (l List) Allows(to Rule) bool {
	return slices.ContainsFunc(l, func(r Rule) bool { return r.coversHost(to.Host) && r.coversPort(to.Port) })
}

// Names reports whether a rule covers the destination without a wildcard.
func (l List) Names(to Rule) bool {
	return slices.ContainsFunc(l, func(r Rule) bool { return r.Host == to.Host && r.coversPort(to.Port) })
}

// LocalPorts returns the ports of the localhost entries, each once.
func (l List) LocalPorts() []uint16 {
	var ports []uint16
	for _, r := range l {
		if r.Host == Local && !slices.Contains(ports, r.Port) {
			ports = append(ports, r.Port)
		}
	}
	return ports
}

// Remote reports whether any entry is for another machine.
func (l List) Remote() bool {
	return slices.ContainsFunc(l, func(r Rule) bool { return r.Host != Local })
}
