package netguard

import (
	"net/netip"
	"strings"
	"testing"
)

func TestPrivate(t *testing.T) {
	for want, list := range map[bool]string{
		true: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1
			100.64.0.1 100.127.255.255 192.0.0.8 198.19.0.1 203.0.113.9 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1 2001:db8::1%eth0 2001::1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::`,
		false: `1.2.3.4 172.15.255.255 172.32.0.1 100.63.255.255 100.128.0.1 198.20.0.1
			2600::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4 2002:102:304::`,
	} {
		for text := range strings.FieldsSeq(list) {
			if got := Private(netip.MustParseAddr(text)); got != want {
				t.Errorf("Private(%s) = %v, want %v", text, got, want)
			}
		}
	}
	if !Private(netip.Addr{}) {
		t.Error("the zero address counts as public")
	}
}
