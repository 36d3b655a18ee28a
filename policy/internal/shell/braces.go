package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// words resolves an argument, which braces may turn into several.
func (w *walker) words(node *syntax.Word) []Word {
	var bare strings.Builder
	for _, part := range node.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			bare.WriteString(lit.Value)
		}
	}
	text := bare.String()
	opening := strings.Count(text, "{")
	if w.dialect != syntax.LangBash || opening == 0 || !strings.Contains(text, "}") ||
		!strings.Contains(text, ",") && !strings.Contains(text, "..") {
		return []Word{w.word(node)}
	}
	if opening > maxDepth {
		w.line.Refusal = tooComplex
		return nil
	}
	split := syntax.Word{Parts: slices.Clone(node.Parts)}
	syntax.SplitBraces(&split)
	if strings.Contains(text, "$") {
		w.unresolved(w.source(node), "braces that may build an expansion")
	}
	var words []Word
	for _, parts := range w.expandBraces(split.Parts) {
		word := w.build(node, parts, true)
		// Where braces are left over, bash may pair them in another way than the parser did.
		if slices.ContainsFunc(parts, hasBrace) {
			start, _, _ := strings.Cut(word.Text, "{")
			if !slices.ContainsFunc(split.Parts, isBraceList) {
				word.Text, word.value, word.many = start+hole, hole, true
			} else {
				word.Text, word.value, word.splits = hole, hole, true
			}
		}
		if word.Text != "" || slices.ContainsFunc(parts, isQuoted) {
			words = append(words, word)
		}
	}
	return words
}

func hasBrace(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return ok && strings.ContainsAny(strings.ReplaceAll(lit.Value, "{}", ""), "{}")
}

func isBraceList(part syntax.WordPart) bool {
	_, ok := part.(*syntax.BraceExp)
	return ok
}

func isQuoted(part syntax.WordPart) bool {
	_, bare := part.(*syntax.Lit)
	return !bare
}

func (w *walker) expandBraces(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		choices := [][]syntax.WordPart{{part}}
		switch p := part.(type) {
		case *syntax.Lit:
			if p.Value == "" {
				continue
			}
		case *syntax.BraceExp:
			if !p.Sequence {
				choices = nil
				for _, elem := range p.Elems {
					choices = append(choices, w.expandBraces(elem.Parts)...)
				}
			} else if from, to := p.Elems[0].Lit(), p.Elems[1].Lit(); (from >= "a") != (to >= "a") {
				w.unresolved("{"+from+".."+to+"}", "a range that holds a backquote")
			}
		}
		var longer [][]syntax.WordPart
		for _, word := range words {
			for _, choice := range choices {
				if !w.spend(len(word) + len(choice)) {
					return nil
				}
				longer = append(longer, slices.Concat(word, choice))
			}
		}
		words = longer
	}
	return words
}
