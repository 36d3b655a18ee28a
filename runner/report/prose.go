package report

import (
	"strings"

	"agentrun/internal/lazy"
)

// Models answer in Markdown. Passing that on would hand them links, images and
// HTML; escaping it all would be hard to read. So the harmless part is
// recognised here, and each format writes it anew. The rest is literal text.

type blockKind string

const (
	textBlock    blockKind = "text"
	headingBlock blockKind = "heading"
	itemBlock    blockKind = "item"
	codeBlock    blockKind = "code"
	blankBlock   blockKind = "blank"
)

// A block is one line of prose, or a whole piece of code.
type block struct {
	Kind     blockKind
	Text     string
	Marker   string // an item's: "-" or "1."
	Nested   bool   // an item below another
	Language string // of code
}

// A phrase is a stretch of a line.
type phrase struct {
	Text       string
	Code, Bold bool
}

var (
	linePattern   = lazy.Regexp("^([ \t]*)(?:(```+|~~~+)([^`]*)$|(#{1,6}|[-*+]|[0-9]{1,9}[.)])[ \t]+(\\S.*))")
	phrasePattern = lazy.Regexp("``(.+?)``|`([^`]+)`|\\*\\*([^*\\s](?:[^*]*[^*\\s])?)\\*\\*")
)

func parseProse(text string) []block {
	var blocks []block
	lines := strings.Split(strings.TrimSpace(printable(text)), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		match := linePattern().FindStringSubmatch(lines[i])
		switch {
		case line == "":
			blocks = append(blocks, block{Kind: blankBlock})
		case strings.HasPrefix(line, "|"): // a table keeps its shape as code
			start := i
			for i+1 < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[i+1]), "|") {
				i++
			}
			blocks = append(blocks, block{Kind: codeBlock, Text: strings.Join(lines[start:i+1], "\n")})
		case match == nil:
			blocks = append(blocks, block{Kind: textBlock, Text: line})
		case match[2] != "":
			var code []string
			for i++; i < len(lines) && !closesFence(lines[i], match[2]); i++ {
				code = append(code, strings.TrimPrefix(lines[i], match[1]))
			}
			language := strings.TrimSpace(match[3])
			blocks = append(blocks, block{Kind: codeBlock, Text: strings.Join(code, "\n"), Language: language})
		case match[4][0] == '#':
			blocks = append(blocks, block{Kind: headingBlock, Text: strings.TrimSpace(match[5])})
		default:
			marker := "-"
			if digits := strings.TrimRight(match[4], ".)"); digits != match[4] {
				marker = digits + "."
			}
			blocks = append(blocks, block{
				Kind: itemBlock, Text: strings.TrimSpace(match[5]), Marker: marker, Nested: len(match[1]) >= 2,
			})
		}
	}
	return blocks
}

func closesFence(line, fence string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == ""
}

// Phrases splits the block's line into plain, bold and code.
func (b block) Phrases() []phrase { return phrases(b.Text, b.Kind == headingBlock) }

func phrases(line string, bold bool) []phrase {
	var parts []phrase
	done := 0
	for _, at := range phrasePattern().FindAllStringSubmatchIndex(line, -1) {
		parts = append(parts, phrase{Text: line[done:at[0]], Bold: bold})
		done = at[1]
		switch {
		case at[2] >= 0:
			parts = append(parts, phrase{Text: line[at[2]:at[3]], Code: true, Bold: bold})
		case at[4] >= 0:
			parts = append(parts, phrase{Text: line[at[4]:at[5]], Code: true, Bold: bold})
		default:
			parts = append(parts, phrases(line[at[6]:at[7]], true)...)
		}
	}
	return append(parts, phrase{Text: line[done:], Bold: bold})
}
