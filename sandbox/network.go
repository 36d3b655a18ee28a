package sandbox

import (
	"encoding/json"
	"errors"
	"slices"

	"agentrun/sandbox/internal/hosts"
)

// Network is what a command may reach. The zero value is nothing.
// In JSON it is "none", "all" or a list of hosts.
type Network struct {
	All   bool
	Hosts []string // a name or *.domain, with or without a port, or localhost:PORT
}

// CheckHost says what is wrong with an entry of Network.Hosts, if anything.
func CheckHost(entry string) error {
	_, err := hosts.Parse(entry)
	return err
}

func (n Network) listed() bool { return !n.All && len(n.Hosts) > 0 }
func (n Network) closed() bool { return !n.All && len(n.Hosts) == 0 }

// Within returns what both n and limit allow.
func (n Network) Within(limit Network) Network {
	if limit.All {
		return n
	}
	if n.All {
		return limit
	}
	var both Network
	for _, entry := range n.Hosts {
		for _, bound := range limit.Hosts {
			a, errA := hosts.Parse(entry)
			b, errB := hosts.Parse(bound)
			rule, ok := a.Intersect(b)
			if errA == nil && errB == nil && ok && !slices.Contains(both.Hosts, rule.String()) {
				both.Hosts = append(both.Hosts, rule.String())
			}
		}
	}
	return both
}

// MarshalJSON writes the form that a task file uses.
func (n Network) MarshalJSON() ([]byte, error) {
	switch {
	case n.All:
		return []byte(`"all"`), nil
	case n.closed():
		return []byte(`"none"`), nil
	}
	return json.Marshal(n.Hosts)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (n *Network) UnmarshalJSON(data []byte) error {
	var word string
	if json.Unmarshal(data, &word) == nil && (word == "none" || word == "all") {
		*n = Network{All: word == "all"}
		return nil
	}
	var list []string
	if json.Unmarshal(data, &list) != nil {
		return errors.New("network must be none, all or a list of hosts")
	}
	if _, err := hosts.ParseList(list); err != nil {
		return err
	}
	*n = Network{Hosts: append([]string(nil), list...)}
	return nil
}
