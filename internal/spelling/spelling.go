// Package spelling finds the word that someone meant, and words counts and lists for messages.
package spelling

import (
	"fmt"
	"strconv"
	"strings"
)

// Nearest returns the choice that word most likely misspells, or "".
func Nearest(word string, choices []string) string {
	best, fewest := "", max(1, len(word)/3)+1
	for _, choice := range choices {
		if max(len(word)-len(choice), len(choice)-len(word)) >= fewest {
			continue
		}
		if edits := Distance(word, choice); edits < fewest {
			best, fewest = choice, edits
		}
	}
	return best
}

// Distance counts insertions, deletions, changes and swaps of neighbours.
func Distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// Count returns "1 file" or "2 files", for a noun whose plural ends in a plain s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// MaxListed is how many names List spells out.
const MaxListed = 10

// List joins the first few names, and counts the rest.
func List(names []string) string {
	if len(names) > MaxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:MaxListed], ", "), len(names)-MaxListed)
	}
	return strings.Join(names, ", ")
}
