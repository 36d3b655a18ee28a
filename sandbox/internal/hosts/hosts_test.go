package hosts

import "testing"

func TestIntersectAllowsExactlyWhatBothAllow(t *testing.T) {
	var rules, destinations []Rule
	for _, host := range []string{"b", "ab", "a.b", "c.a.b", "d.c.a.b", "1.2.3.4", "*.b", "*.a.b", "*.ab", "*.3.4"} {
		for port := range uint16(3) {
			if rules = append(rules, Rule{host, port}); host[0] != '*' && port > 0 {
				destinations = append(destinations, Rule{host, port})
			}
		}
	}
	for _, a := range rules {
		for _, b := range rules {
			both, ok := a.Intersect(b)
			for _, to := range destinations {
				if got, want := ok && (List{both}).Allows(to), (List{a}).Allows(to) && (List{b}).Allows(to); got != want {
					t.Fatalf("%s and %s give %s, %v: allows %s is %v", a, b, both, ok, to, got)
				}
			}
		}
	}
}
