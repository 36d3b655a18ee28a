package spelling

import "strconv"

// Count returns "1 file" or "2 files", for a noun whose plural ends in a plain s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
