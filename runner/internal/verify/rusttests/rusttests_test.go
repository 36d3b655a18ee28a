package rusttests

import (
	"strings"
	"testing"
)

// Each case has the code, the version that gives the tests, and the result, in which spacing doesn't count.
var cases = map[string][3]string{
	"a weakened module": {
		"fn f() { new } #[cfg(test)] mod tests { #[test] fn a() {} }",
		"fn f() { old } #[cfg(test)] mod tests { #[test] fn a() { assert!(f()) } }",
		"fn f() { new } #[cfg(test)] mod tests { #[test] fn a() { assert!(f()) } }",
	},
	"tests come and go": {
		"#[test] fn gone() {} fn f() { new }",
		"fn f() { old } #[tokio::test(flavor = \"x\")] async fn added() {} #[cfg(test)] mod tests;",
		"fn f() { new } #[tokio::test(flavor = \"x\")] async fn added() {} #[cfg(test)] mod tests;",
	},
	"an item keeps its place": {
		"#[cfg(test)] #[macro_use] mod util { new } mod a;",
		"mod a; #[cfg(test)] #[macro_use] mod util { old }",
		"#[cfg(test)] #[macro_use] mod util { old } mod a;",
	},
	"within a module": {
		"pub(crate) mod a { const N: S = S { new }; #[cfg(all(test, unix))] mod t { new } }",
		"mod a { const N: S = S { old }; #[cfg(all(test, unix))] mod t { old } }",
		"pub(crate) mod a { const N: S = S { new }; #[cfg(all(test, unix))] mod t { old } }",
	},
	"braces that are text": {
		`#[test] fn a<'x>() { '}'; '\''; "\"}"; r#""}"#; /* /* } */ } */ new } // }` + "\nfn f() { new }",
		"#[test] fn a() { old } fn f() { old }",
		"#[test] fn a() { old } // }\nfn f() { new }",
	},
	"code that only mentions tests": {
		"#[cfg(not(test))] fn f() { new } const S: &str = \"#[test] fn new() {}\";",
		"#[cfg(not(test))] fn f() { old } const S: &str = \"#[test] fn old() {}\";",
		"#[cfg(not(test))] fn f() { new } const S: &str = \"#[test] fn new() {}\";",
	},
	"doc tests": {
		"//! ```\n//! new\n//! ```\nimpl<T: I<A = u8>> S<T> {\n/// ```\n/// new\n/// ```\n#[inline] fn f(new: u8) {}\n/// New.\nfn g() {} }",
		"//! ```\n//! old\n//! ```\nimpl<T: I<A = u8>> S<T> {\n/// ```\n/// old\n/// ```\nfn f() {}\n/// Old.\nfn g() {} }",
		"//! ```\n//! old\n//! ```\nimpl<T: I<A = u8>> S<T> {\n/// ```\n/// old\n/// ```\n#[inline] fn f(new: u8) {}\n/// New.\nfn g() {} }",
	},
	"a file of tests": {"#![cfg(test)] fn helper() { new }", "#![cfg(test)] fn helper() { old }", "#![cfg(test)] fn helper() { old }"},
}

func TestGraft(t *testing.T) {
	for name, c := range cases {
		got := string(Graft([]byte(c[0]), []byte(c[1])))
		if strings.Join(strings.Fields(got), " ") != strings.Join(strings.Fields(c[2]), " ") {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestAChangeToCodeAloneNeedsNoGraft(t *testing.T) {
	const before = "\ufeff//! Sums.\r\nuse a::{b, c};\r\n/// ```\r\n/// f()\r\n/// ```\r\nfn f() { old }\r\n#[cfg(test)]\r\nmod t {}\r\n"
	after := strings.Replace(before, "{ old }", "{ g() }\r\nfn g() {}", 1)
	if got := string(Graft([]byte(after), []byte(before))); got != after {
		t.Errorf("got %q", got)
	}
}

func FuzzGraft(f *testing.F) {
	for _, c := range cases {
		f.Add(c[0], c[1])
	}
	f.Fuzz(func(t *testing.T, code, other string) {
		Graft([]byte(code), []byte(other))
		if got := string(Graft([]byte(code), []byte(code))); got != code {
			t.Errorf("its own tests changed %q to %q", code, got)
		}
	})
}
