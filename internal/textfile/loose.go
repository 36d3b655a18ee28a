package textfile

import "bytes"

// MostlyText reports whether data is text with a few stray bytes, as a log often is, and not a binary format.
func MostlyText(data []byte) bool {
	control := 0
	for _, b := range data {
		if b < ' ' && bytes.IndexByte([]byte("\a\b\t\n\v\f\r\x1b"), b) < 0 {
			control++
		}
	}
	return control <= 1+len(data)/50
}

// ReadLoosely is Read for what a program wrote: see DecodeLoosely.
func ReadLoosely(path string, limit int64) ([]byte, error) { return read(path, limit, DecodeLoosely) }

// DecodeLoosely is Decode, but puts U+FFFD in place of stray NULs and bytes that aren't UTF-8.
func DecodeLoosely(data []byte) ([]byte, error) {
	text, err := Decode(data)
	if err == nil || !MostlyText(data) {
		return text, err
	}
	replacement := []byte("\ufffd")
	return Decode(bytes.ReplaceAll(bytes.ToValidUTF8(data, replacement), []byte{0}, replacement))
}
