package guard

import (
	"bytes"
	"encoding/binary"
)

// sameEntries reports whether two git indexes stage the same content, whatever
// they have cached about the files' times and inodes.
func sameEntries(a, b []byte) bool {
	for _, hashSize := range []int{20, 32} {
		x, okA := staged(a, hashSize)
		y, okB := staged(b, hashSize)
		if okA && okB {
			return bytes.Equal(x, y)
		}
	}
	return false
}

// staged returns the mode, hash, flags and name of each entry, as gitformat-index(5) lays them out.
func staged(index []byte, hashSize int) (entries []byte, ok bool) {
	const headerSize, modeAt, hashAt, extended, nameMask = 12, 24, 40, 0x4000, 0xfff
	if len(index) < headerSize || string(index[:4]) != "DIRC" {
		return nil, false
	}
	version, rest := binary.BigEndian.Uint32(index[4:]), index[headerSize:]
	for range binary.BigEndian.Uint32(index[8:]) {
		nameAt := hashAt + hashSize + 2
		if len(rest) < nameAt+2 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(rest[nameAt-2:])
		if flags&extended != 0 {
			nameAt += 2
		}
		if version == 4 { // first comes the length to drop from the previous name
			for nameAt < len(rest) && rest[nameAt] >= 0x80 {
				nameAt++
			}
			nameAt = min(nameAt+1, len(rest))
		}
		length := bytes.IndexByte(rest[nameAt:], 0)
		end := nameAt + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) || version != 4 && min(length, nameMask) != int(flags&nameMask) {
			return nil, false
		}
		entries = append(append(entries, rest[modeAt:modeAt+4]...), rest[hashAt:end]...)
		rest = rest[end:]
	}
	return entries, true
}
