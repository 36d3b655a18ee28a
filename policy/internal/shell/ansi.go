package shell

import (
	"strconv"
	"strings"
)

// decodeANSI decodes the inside of $'…'. Escapes that shells or locales differ on become holes.
func decodeANSI(text string) string {
	const names, characters = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	var out strings.Builder
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		out.WriteString(plain)
		if rest == "" {
			return out.String()
		}
		if i := strings.IndexByte(names, rest[0]); i >= 0 {
			out.WriteByte(characters[i])
			text = rest[1:]
			continue
		}
		code, length := numericEscape(rest)
		switch {
		case length == 0 && !strings.ContainsAny(rest[:1], "cxuU"):
			out.WriteByte('\\')
		case code == 0 || code > '~' && (rest[0] != 'u' && rest[0] != 'x' || code > 0xd7ff):
			return out.String() + hole
		case rest[0] == 'x':
			out.WriteByte(byte(code))
		default:
			out.WriteRune(rune(code))
		}
		text = rest[length:]
	}
}

// numericEscape reads the octal or hexadecimal escape that text starts with, after its backslash.
func numericEscape(text string) (code uint64, length int) {
	start, digits, base := 1, 2, 16
	switch text[0] {
	case 'x':
	case 'u':
		digits = 4
	case 'U':
		digits = 8
	default:
		start, digits, base = 0, 3, 8
	}
	for end := start + 1; end <= min(start+digits, len(text)); end++ {
		n, err := strconv.ParseUint(text[start:end], base, 32)
		if err != nil {
			break
		}
		code, length = n, end
	}
	return code, length
}
