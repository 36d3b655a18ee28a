// Package rusttests moves tests between two versions of a Rust source file.
// Rust keeps unit tests and doc tests beside the code, so choosing whole files
// can't run the old tests on the new code, or the new tests on the old.
package rusttests

import (
	"slices"
	"strings"
)

// Graft returns code with the tests of other in place of its own: the items
// under #[cfg(test)] or #[test], and the doc comments that hold examples. If
// both have the same tests, that is code unchanged.
func Graft(code, other []byte) []byte {
	ours, theirs := parse(string(code), 0), parse(string(other), 0)
	if slices.ContainsFunc(theirs, func(i item) bool { return i.key == wholeFile }) {
		return other
	}
	var out strings.Builder
	graft(&out, ours, theirs)
	return []byte(out.String())
}

// Module reports whether source has the line "mod name;", and whether that is under #[cfg(test)].
func Module(source, name string) (declared, forTests bool) {
	for _, it := range parse(source, 0) {
		if it.key == "mod "+name && strings.HasSuffix(it.text, ";") {
			if !it.test {
				return true, false
			}
			declared = true
		}
	}
	return declared, declared
}

func graft(out *strings.Builder, ours, theirs []item) {
	// Items may share a key, so each is paired with the next unused one.
	waiting := map[identity][]int{}
	for i, other := range theirs {
		waiting[other.identity] = append(waiting[other.identity], i)
	}
	used := make([]bool, len(theirs))
	for _, own := range ours {
		var twin *item
		if queue := waiting[own.identity]; len(queue) > 0 {
			twin, waiting[own.identity] = &theirs[queue[0]], queue[1:]
			used[queue[0]] = true
		}
		switch {
		case own.test && twin != nil:
			out.WriteString(twin.head + twin.text)
		case own.test:
		case twin == nil:
			// The other version lacks this code, so it has no say on the tests in it.
			out.WriteString(own.head + own.text)
		default:
			graftCode(out, own, *twin)
		}
	}
	for i, other := range theirs {
		if other.test && !used[i] {
			out.WriteString("\n" + other.head + other.text + "\n")
		}
	}
}

func graftCode(out *strings.Builder, own, twin item) {
	ownDocs, rest := splitDocs(own.head)
	twinDocs, _ := splitDocs(twin.head)
	if ownDocs != twinDocs && strings.Contains(ownDocs+twinDocs, "```") {
		out.WriteString("\n" + twinDocs + rest)
	} else {
		out.WriteString(own.head)
	}
	if own.opening == "" || twin.opening == "" {
		out.WriteString(own.text)
		return
	}
	out.WriteString(own.opening)
	graft(out, own.children, twin.children)
	out.WriteString("}")
}

// splitDocs parts the lines of doc comment from the others.
func splitDocs(head string) (docs, rest string) {
	var docLines, otherLines strings.Builder
	for line := range strings.Lines(head) {
		text := strings.TrimSpace(line)
		if strings.HasPrefix(text, "///") || strings.HasPrefix(text, "//!") {
			docLines.WriteString(text + "\n")
		} else {
			otherLines.WriteString(line)
		}
	}
	return docLines.String(), otherLines.String()
}
