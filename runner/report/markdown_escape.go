package report

import (
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

const wordJoiner = "\u2060"

var (
	// GitHub finds these after rendering, so a backslash doesn't stop it. Only code is left alone.
	activePattern = lazy.Regexp(`(?i)://|www\.|@.|.@|[#!]\d|gh-\d|\B:[a-z_+][\w+-]*:\B`)
	wordPattern   = lazy.Regexp(`[!-~]+`)
	// A body may become a commit message, where even code can close an issue.
	closingPattern = lazy.Regexp(closingVerb + ":?" + closingGap + "(?:issues?" + closingGap + ")?" + issueReference)
)

const (
	// closingVerb has the words of all three forges, in two groups so that they can be split.
	closingVerb    = `(?i)(clos|fi|resolv|implem|reop)((?:e[sd]?|ing|x(?:e[sd]|ing)?|ent?(?:s|ed|ing)?)`
	closingGap     = "[\\s`*]*"
	issueOnGitLab  = `(?-i:[A-Z][A-Z0-9_]+-\d)|\[(?:issue|work_item):` // GL-12, a Jira key, or [issue:12]
	issueReference = `(?:[\w./-]*[#!]\d|gh-\d|https?://|` + issueOnGitLab + `))`
)

// defuseMarkdown finishes a Markdown document: it closes no issue, and is safe to print in a log.
func defuseMarkdown(document string) string {
	return defuse(closingPattern().ReplaceAllString(document, "${1}"+wordJoiner+"${2}"))
}

// mdProse rewrites untrusted Markdown, keeping paragraphs, lists, bold and code.
func mdProse(text string) string {
	var b strings.Builder
	previous, indent := blankBlock, ""
	for _, part := range parseProse(text) {
		if previous != blankBlock && part.Kind != blankBlock && (part.Kind != previous || part.Kind == headingBlock) {
			b.WriteString("\n")
		}
		switch part.Kind {
		case blankBlock:
			b.WriteString("\n")
		case codeBlock:
			b.WriteString(mdFence(part.Text, part.Language))
			indent = ""
		case itemBlock:
			if part.Nested && indent != "" {
				b.WriteString(indent)
			} else {
				indent = strings.Repeat(" ", len(part.Marker)+1)
			}
			b.WriteString(part.Marker + " " + mdPhrases(part.Phrases()) + "\n")
		default:
			b.WriteString(mdPhrases(part.Phrases()) + "\n")
			indent = ""
		}
		previous = part.Kind
	}
	return b.String()
}

// mdText writes untrusted text as part of one line.
func mdText(s string, limit int) string {
	return mdPhrases(phrases(oneLine(s, limit), false))
}

// mergePhrases joins neighbours that are alike. Two spans of code that touched would read as one longer fence.
func mergePhrases(parts []phrase) []phrase {
	var out []phrase
	for _, p := range parts {
		if last := len(out) - 1; last >= 0 && out[last].Code == p.Code && out[last].Bold == p.Bold {
			out[last].Text += p.Text
		} else if p.Text != "" {
			out = append(out, p)
		}
	}
	return out
}

// disarmLinks sets as code each word that GitHub would make a link, a mention or an emoji.
func disarmLinks(parts []phrase) []phrase {
	var out []phrase
	for _, p := range parts {
		done := 0
		for _, at := range wordPattern().FindAllStringIndex(p.Text, -1) {
			if word := p.Text[at[0]:at[1]]; !p.Code && activePattern().MatchString(word) {
				start := at[1] - len(strings.TrimLeft(word, `("'`))
				end := at[0] + len(strings.TrimRight(word, `)"'.,;:!?`))
				out = append(out, phrase{Text: p.Text[done:start], Bold: p.Bold})
				out = append(out, phrase{Text: p.Text[start:end], Bold: p.Bold, Code: true})
				done = end
			}
		}
		p.Text = p.Text[done:]
		out = append(out, p)
	}
	return out
}

func mdPhrases(parts []phrase) string {
	var b strings.Builder
	inBold := false
	for _, p := range mergePhrases(disarmLinks(mergePhrases(parts))) {
		if p.Bold != inBold {
			b.WriteString("**")
			inBold = p.Bold
		}
		if p.Code {
			b.WriteString(mdSpan(p.Text))
		} else {
			escapeMarkdown(&b, p.Text)
		}
	}
	if inBold {
		b.WriteString("**")
	}
	return b.String()
}

func escapeMarkdown(b *strings.Builder, text string) {
	opening := b.Len() == 0 // only here can a character start a heading, a list or a rule
	for i, r := range text {
		switch {
		case r == '`': // an escaped backtick would still count as part of a fence beside it
			b.WriteString("&grave;")
			continue
		case r == '<':
			b.WriteString("&lt;")
			continue
		case r == '_' && i > 0 && i+1 < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i+1]):
		case strings.ContainsRune(`\*_[]|~&$`, r),
			opening && i == 0 && strings.ContainsRune("#>+-=:", r),
			opening && i > 0 && (r == '.' || r == ')') && strings.HasPrefix(text[i+1:]+" ", " "):
			b.WriteByte('\\')
		}
		opening = opening && r >= '0' && r <= '9'
		b.WriteRune(r)
	}
}

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }

// mdCode writes untrusted text as code on one line.
func mdCode(s string) string {
	s = oneLine(s, subjectLimit)
	if s == "" {
		return ""
	}
	return mdSpan(s)
}

func mdSpan(s string) string {
	s, fence := fenced(s, 1)
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}

// mdCell is mdCode in a table, where a pipe ends the cell even in code.
func mdCell(s string) string {
	// Parsers disagree on a backslash before an escaped pipe, so the two are kept apart.
	return strings.ReplaceAll(strings.ReplaceAll(mdCode(s), `\|`, `\`+wordJoiner+"|"), "|", `\|`)
}

// mdWords is mdText in a table. Text with a pipe is set as code, which mdCell can keep whole.
func mdWords(s string) string {
	if strings.Contains(s, "|") {
		return mdCell(s)
	}
	return mdText(s, subjectLimit)
}

// mdFence writes untrusted text as a block of code.
func mdFence(code, language string) string {
	const highlighted = "bash c console cpp css diff go html java javascript js json kotlin python py ruby rust " +
		"sh shell sql swift toml ts typescript xml yaml"
	// Other languages, such as mermaid or suggestion, are drawn or acted on.
	if !slices.Contains(strings.Fields(highlighted), language) {
		language = "text"
	}
	code, fence := fenced(printable(code), 3)
	return fence + language + "\n" + code + "\n" + fence + "\n"
}

// fenced returns a run of backticks that code doesn't hold. GitHub's parser
// takes no very long fence, so very long runs in the code are broken up.
func fenced(code string, shortest int) (kept, fence string) {
	long := strings.Repeat("`", 16)
	code = strings.ReplaceAll(code, long, long+wordJoiner)
	for fence = strings.Repeat("`", shortest); strings.Contains(code, fence); {
		fence += "`"
	}
	return code, fence
}
