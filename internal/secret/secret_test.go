package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const key = `sk-d/u+m"m?y <é>~~~0123456789`

func newMasker(values ...string) *Masker {
	var secrets []Secret
	for i, value := range values {
		secrets = append(secrets, Secret{Name: string(rune('A' + i)), Value: value})
	}
	m, _ := New(secrets...)
	return m
}

func wrap(text string, width int, newline string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), width)), []byte(newline)))
}

// written masks the text through a Writer, in pieces whose sizes repeat.
func written(m *Masker, text string, sizes []byte) string {
	var out strings.Builder
	w := m.Writer(&out)
	for i := 0; text != ""; i++ {
		n := 1
		if len(sizes) > 0 {
			n = min(int(sizes[i%len(sizes)])+1, len(text))
		}
		_, _ = io.WriteString(w, text[:n])
		text = text[n:]
	}
	_ = w.Close()
	return out.String()
}

func TestFormsAreMasked(t *testing.T) {
	m := newMasker(key)
	encoded := base64.StdEncoding.EncodeToString([]byte(key))
	for _, text := range []string{
		key, encoded, base64.RawURLEncoding.EncodeToString([]byte(key)), wrap(encoded, 7, "\n"), wrap(encoded, 1, "\r\n"),
		url.QueryEscape(key), url.PathEscape(key),
		`sk-d/u+m\"m?y <é>~~~0123456789`, `sk-d\/u+m\"m?y <\u00e9>~~~0123456789`, `sk-d/u+m\"m?y \u003cé\u003e~~~0123456789`,
		`sk-d/u%2bm%22m%3fy%20%3c%c3%a9%3e~~~0123456789`,
	} {
		if got := m.String("a " + text + " b"); got != "a [secret:A] b" {
			t.Errorf("%q became %q", text, got)
		}
		if name, err := m.Find(iotest.OneByteReader(strings.NewReader(text))); name != "A" || err != nil {
			t.Errorf("%q: found %q, %v", text, name, err)
		}
		if len(text) > m.MaxLen() {
			t.Errorf("%q is longer than MaxLen, %d", text, m.MaxLen())
		}
	}
}

func TestMasking(t *testing.T) {
	for _, c := range []struct {
		values     []string
		text, want string
	}{
		{[]string{"12345678"}, "1234567 112345678123456789", "1234567 1[secret:A][secret:A]9"},
		{[]string{"12345678", "1234567890"}, "1234567890 12345678", "[secret:B] [secret:A]"},
		{[]string{"12345678", "5678abcd"}, "12345678abcd", "[secret:A][secret:B]"},
		{[]string{"aaaaaaaa"}, "aaaaaaaaaaaa", "[secret:A]"},
		{[]string{"12345678\n"}, "<12345678>", "<[secret:A]>"},
		{[]string{"1234\n5678"}, "1234\r\n5678", "[secret:A]"},
		{[]string{"secret:A"}, "secret:A [secret:A]", "[secret:A] [secret:A]"},
	} {
		m := newMasker(c.values...)
		for _, got := range []string{m.String(c.text), written(m, c.text, nil), m.String(c.want)} {
			if got != c.want {
				t.Errorf("%q in %q: got %q, want %q", c.values, c.text, got, c.want)
			}
		}
	}
}

func TestGapsAreSeenThrough(t *testing.T) {
	const value = "dummy_Zq81 xLp0é"
	m := newMasker(value)
	for _, gap := range []string{
		"\x1b[m\x1b[K", "\x1b[38;2;1;2;3m", "\x1b(B\x1b[m", "\x1b[?25l", "\x1b7", "\x1b", "\x1b\x1b[0m",
		"\x1b]8;;https://example.com/\x1b\\", "\x1b]0;title\a", `\u001b[31m`, "\x00", "\r", "\u200b", "\u00ad", "\ufeff",
	} {
		texts := []string{strings.Join(strings.Split(value, ""), gap)}
		for at := range value {
			if at > 0 {
				texts = append(texts, value[:at]+gap+value[at:])
			}
		}
		for _, text := range texts {
			if got := m.String("a " + text + " b"); got != "a [secret:A] b" || written(m, "a "+text+" b", nil) != got {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
	for _, text := range []string{`dummy\_Zq81\ xLp0é`, "dummy_Zq81\n\t  xLp0é", "dummy_Zq81\u00a0xLp0é"} {
		if got := m.String(text); got != "[secret:A]" {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{"dummy\n_Zq81 xLp0é", "dummy_Zq81xLp0é", "dummy_\x1b[0mZq81 xLp0\x1b[", "d\xc2"} {
		if got := m.String(text); got != text {
			t.Errorf("%q, which is not the secret, became %q", text, got)
		}
	}
}

func TestAnEndlessGapIsNotHeldBack(t *testing.T) {
	for _, opening := range []string{"sk-", "sk-\x1b]"} {
		text := opening + strings.Repeat("\x00", 2*maxGap)
		var passed strings.Builder
		_, _ = io.WriteString(newMasker(key).Writer(&passed), text)
		if got := passed.String(); got != text {
			t.Errorf("after %q, %d of %d bytes were passed on", opening, len(got), len(text))
		}
	}
}

func TestJSON(t *testing.T) {
	m := newMasker("name-12345678", "12345678")
	for _, c := range [][2]string{
		{`{"a":"\u006eame-12345678 <", "b\"":"\u0041"}`, `{"a":"[secret:A] <", "b\"":"\u0041"}`},
		{`[12345678,"\name-1234\u001b[0m5678"]`, `[12345678,"\name-[secret:B]"]`},
		{`{"12345678":"\x", "cut`, `{"[secret:B]":"\x", "cut`},
	} {
		if got := m.JSON(c[0]); got != c[1] {
			t.Errorf("%s became %s, want %s", c[0], got, c[1])
		}
	}
}

func TestShortValuesAreNamedAndLeft(t *testing.T) {
	m, tooShort := New(Secret{"PIN", "1234567"}, Secret{"EMPTY", ""}, Secret{"BLANK", "          "})
	if !slices.Equal(tooShort, []string{"PIN", "BLANK"}) {
		t.Errorf("too short: %q", tooShort)
	}
	for _, m := range []*Masker{m, nil} {
		const text = "1234567 [secret:PIN]"
		name, err := m.Find(strings.NewReader(text))
		if m.String(text) != text || written(m, text, nil) != text || m.Reveal(text) != text || m.MaxLen() != 0 || name != "" || err != nil {
			t.Errorf("%v masks something", m)
		}
	}
}

func TestWriterHoldsBackOnlyAPossibleSecret(t *testing.T) {
	var out strings.Builder
	w := newMasker(key).Writer(&out)
	for _, step := range [][2]string{{"one\n", "one\n"}, {"a sk-d", "one\na "}, {"o!", "one\na sk-do!"}, {"sk-", "one\na sk-do!"}} {
		if _, err := io.WriteString(w, step[0]); err != nil || out.String() != step[1] {
			t.Fatalf("after %q: %q, %v", step[0], out.String(), err)
		}
	}
	if err := w.Close(); err != nil || out.String() != "one\na sk-do!sk-" {
		t.Errorf("after Close: %q, %v", out.String(), err)
	}
}

func TestErrorsArePassedOn(t *testing.T) {
	m := newMasker(key)
	r, w := io.Pipe()
	_ = r.Close()
	if _, err := io.WriteString(m.Writer(w), "text\n"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write: %v", err)
	}
	if _, err := m.Find(r); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Find: %v", err)
	}
}

func TestReveal(t *testing.T) {
	m := newMasker(key)
	if got := m.Reveal("Bearer [secret:A] [secret:Z]"); got != "Bearer "+key+" [secret:Z]" {
		t.Errorf("got %q", got)
	}
	if !m.HasMask("a [secret:A]") || m.HasMask("[secret:Z]") {
		t.Error("HasMask takes the wrong masks")
	}
}

func TestSecretWithinBase64IsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[!-~]{8,60}`).Draw(t, "value")
		before, after := rapid.String().Draw(t, "before"), rapid.String().Draw(t, "after")
		enc := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		text := wrap(enc.EncodeToString([]byte(before+value+after)), rapid.IntRange(1, 76).Draw(t, "width"), "\n")
		got := written(newMasker(value), text, rapid.SliceOf(rapid.Byte()).Draw(t, "sizes"))
		left := strings.NewReplacer("[secret:A]", "", "\n", "").Replace(got)
		if gone := len(strings.ReplaceAll(text, "\n", "")) - len(left); gone < len(value)*8/6-1 {
			t.Fatalf("only %d characters are gone from %q", gone, got)
		}
	})
}

func checkAnyChunking(t interface{ Fatalf(string, ...any) }, values []string, text string, sizes []byte) {
	m := newMasker(values...)
	masked := m.String(text)
	if got := written(m, text, sizes); got != masked {
		t.Fatalf("in pieces %q, whole %q", got, masked)
	}
	if name, _ := m.Find(iotest.HalfReader(strings.NewReader(text))); (name != "") != (masked != text) {
		t.Fatalf("Find says %q, and the text became %q", name, masked)
	}
	for _, s := range m.current().secrets {
		// A value that holds part of a mask can appear in the masked text by chance.
		if !strings.ContainsAny(strings.Join(values, ""), "[]:") && (strings.Contains(masked, s.Value) || m.String(masked) != masked) {
			t.Fatalf("%q is left in %q", s.Value, masked)
		}
	}
}

func TestAnyChunking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[ab\n \\]{8,11}`), 1, 3).Draw(t, "values")
		pieces := append([]string{"a", "b", "\n", "\r", values[0][:5], base64.StdEncoding.EncodeToString([]byte(values[0]))}, values...)
		pieces = append(pieces, values[0][5:], " ", "\x1b", "[", "]", "(", "0", "\a", `\`, `\u001b`, "\u200b", "\xe2")
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		checkAnyChunking(t, values, text, rapid.SliceOf(rapid.ByteMax(12)).Draw(t, "sizes"))
	})
}

func FuzzAnyChunking(f *testing.F) {
	f.Add(key, "12345678", "a $1 b $2$1", []byte{0, 3})
	f.Add("abababab", "babababa", "$1$2ab YWJh\r\nYmFiYWI=", []byte{1})
	f.Fuzz(func(t *testing.T, first, second, text string, sizes []byte) {
		checkAnyChunking(t, []string{first, second}, strings.NewReplacer("$1", first, "$2", second).Replace(text), sizes)
	})
}

func BenchmarkWriter(b *testing.B) {
	w := newMasker(key, "ghp_0123456789abcdefghijklmnopqrstuvwxyz").Writer(io.Discard)
	text := bytes.Repeat([]byte("ok  \texample.com/app/internal/tasks\t0.012s\tcoverage: 87.5% of statements\n"), 450)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = w.Write(text)
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		newMasker(key)
	}
}

func TestMaskerFollowsALedger(t *testing.T) {
	var ledger Ledger
	var out strings.Builder
	m, _ := New()
	m.Follow(&ledger)
	w := m.Writer(&out) // before there is anything to mask
	ledger.Add("KEY", "first-key-0123", "short")
	_, _ = w.Write([]byte("short first-key"))
	ledger.Add("KEY", "second-key-0123")
	_, _ = w.Write([]byte("-0123 second-key-0123"))
	if err := w.Close(); err != nil || out.String() != "short [secret:KEY] [secret:KEY]" {
		t.Errorf("got %q, %v", &out, err)
	}
}
