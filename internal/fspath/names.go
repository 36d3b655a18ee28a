package fspath

import "strings"

// HasDotGit reports whether some file system would take any part of the path for .git.
func HasDotGit(path string) bool {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if SameName(part, ".git") || SameName(part, "git~1") {
			return true
		}
	}
	return false
}

// SameName reports whether some file system would take one part of a path for the plain name.
func SameName(part, name string) bool { return strings.EqualFold(PlainName(part), name) }

// PlainName drops what file systems ignore in a name: invisible characters on HFS+,
// and a stream's name or trailing dots and spaces on NTFS.
func PlainName(part string) string {
	part, _, _ = strings.Cut(part, ":")
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, part), ". ")
}
