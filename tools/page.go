package tools

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentrun/internal/spelling"
	"agentrun/internal/spool"
)

// pageBytes leaves room for notes, so that the agent never has to cut a page.
const pageBytes = spool.Limit - 1024

// page joins the first lines that fit, and returns how many those are.
func page(lines []string, most int) (text string, shown int) {
	size := 0
	for shown < min(len(lines), most) {
		size += len(lines[shown]) + 1
		if size > pageBytes && shown > 0 {
			break
		}
		shown++
	}
	return strings.Join(lines[:shown], "\n"), shown
}

func checkOffset(offset int) error {
	if offset < 0 {
		return fmt.Errorf("offset is %d, and can't be negative. Leave it out for the first page", offset)
	}
	return nil
}

// showPath quotes a name that would break a list of one name a line.
func showPath(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

func showSize(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return spelling.Count(int(bytes), "byte")
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
