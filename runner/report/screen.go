package report

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A style is the parameter of a terminal's colour sequence.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (t tone) style() style {
	return map[tone]style{good: green, bad: red, caution: yellow, neutral: faint}[t]
}

// A span is untrusted text in one style.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, text} }

// A screen collects lines for a terminal or a log. All text passes through
// render, so nothing written to it can act as an escape or a workflow command.
type screen struct {
	bytes.Buffer
	color bool
	width int // 0: lines are neither cut nor wrapped
}

// line writes the spans on one line, cut to the width.
func (s *screen) line(spans ...span) {
	s.WriteString(s.render(s.width, spans) + "\n")
}

// whole writes a line that must not be cut, such as a path to copy.
func (s *screen) whole(spans ...span) {
	s.WriteString(s.render(0, spans) + "\n")
}

// paragraph writes all of body, wrapped, with its first line after lead and the others below that.
func (s *screen) paragraph(body span, lead ...span) {
	indent := 0
	for _, part := range lead {
		indent += columns(part.text)
	}
	for _, row := range wrap(printable(body.text), s.width-indent) {
		s.whole(append(slices.Clip(lead), body.style.of(row))...)
		lead = []span{normal.of(strings.Repeat(" ", indent))}
	}
}

func (s *screen) render(room int, spans []span) string {
	var b strings.Builder
	limited := room > 0
	for _, part := range spans {
		text := strings.ReplaceAll(strings.ReplaceAll(Plain(part.text), "\n", "␊"), "\t", "    ")
		if limited {
			text = fit(text, room)
			room -= columns(text)
		}
		if s.color && part.style != normal && text != "" {
			text = "\x1b[" + string(part.style) + "m" + text + "\x1b[m"
		}
		b.WriteString(text)
	}
	// Two harmless spans can add up to a command.
	return strings.TrimRight(defuse(b.String()), " ")
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if isZeroWidth(r) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func columns(s string) int {
	n := 0
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

// split returns the longest start of s that fits in room columns, and the rest.
func split(s string, room int) (start, rest string) {
	for i, r := range s {
		room -= runeColumns(r)
		if room < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// fit cuts s to room columns, and marks a cut.
func fit(s string, room int) string {
	if start, rest := split(s, room); rest == "" || room < 1 {
		return start
	}
	start, _ := split(s, room-1)
	return start + "…"
}

func pad(s string, room int) string { return s + strings.Repeat(" ", max(0, room-columns(s))) }

// wrap breaks text into rows of room columns, at spaces where it can. With no
// room to speak of it breaks at newlines alone.
func wrap(text string, room int) []string {
	var rows []string
	for line := range strings.SplitSeq(strings.ReplaceAll(strings.TrimRight(text, "\n"), "\t", "    "), "\n") {
		for room >= 10 {
			start, rest := split(line, room)
			if rest == "" {
				break
			}
			if space := strings.LastIndexByte(start, ' '); space > 0 && rest[0] != ' ' {
				start, rest = line[:space], line[space:]
			}
			rows, line = append(rows, start), strings.TrimLeft(rest, " ")
		}
		rows = append(rows, line)
	}
	return rows
}

// table writes rows of cells in columns.
func (s *screen) table(rows [][]string) {
	room := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			room[i] = max(room[i], columns(cell))
		}
	}
	for _, row := range rows {
		var spans []span
		for i, cell := range row {
			spans = append(spans, normal.of(pad(cell, room[i]+2)))
		}
		s.whole(spans...)
	}
}
