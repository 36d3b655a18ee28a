package gitdir

import "bytes"

// ToGit returns the content as git would store it, filters aside.
func (c Conversion) ToGit(data []byte) []byte {
	if !c.Text || !HasCRLF(data) || c.Auto && !looksLikeText(data) {
		return data
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// ToWorktree returns the content as git would check it out, filters aside.
func (c Conversion) ToWorktree(data []byte) []byte {
	if !c.Text || !c.CRLF || c.Auto && (HasCRLF(data) || !looksLikeText(data)) {
		return data
	}
	return bytes.ReplaceAll(c.ToGit(data), []byte("\n"), []byte("\r\n"))
}

// HasCRLF reports whether some line ends in CRLF.
func HasCRLF(data []byte) bool { return bytes.Contains(data, []byte("\r\n")) }

// looksLikeText is the test behind text=auto: no NUL, no lone CR, and few control characters.
func looksLikeText(data []byte) bool {
	printable, control := 0, 0
	for i, b := range data {
		switch {
		case b == 0 || b == '\r' && (i+1 == len(data) || data[i+1] != '\n'):
			return false
		case b == '\r' || b == '\n' || b == 0x1a && i+1 == len(data):
		case b == 0x7f || b < ' ' && b != '\b' && b != '\t' && b != 0x1b && b != '\f':
			control++
		default:
			printable++
		}
	}
	return printable>>7 >= control
}
