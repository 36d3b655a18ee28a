package spelling

import (
	"fmt"
	"strings"
)

// MaxListed is how many names List spells out.
const MaxListed = 10

// List joins the first few names, and counts the rest.
func List(names []string) string {
	if len(names) > MaxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:MaxListed], ", "), len(names)-MaxListed)
	}
	return strings.Join(names, ", ")
}
