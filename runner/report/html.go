package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"sync"
)

var (
	//go:embed page/page.html
	pageSource string
	//go:embed page/eval.html
	evalSource string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/sort.js
	sortScript string

	pages = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{
			"style":             func() template.CSS { return template.CSS(pageStyle) },
			"script":            func() template.JS { return template.JS(sortScript) },
			"policy":            contentPolicy,
			"answerTitle":       answerTitle,
			"comparisonVerdict": comparisonVerdict,
			"mark":              tone.mark,
			"path":              changedPath,
			"oneLine":           func(s string) string { return oneLine(s, 1000) },
		}).Parse(pageSource + evalSource))
	})
)

// contentPolicy lets a page use its own style and script, and load nothing. It
// is a second defence, should the escaping ever fail.
func contentPolicy() string {
	hash := func(s string) string {
		sum := sha256.Sum256([]byte(s))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hash(pageStyle) + "; script-src " +
		hash(sortScript)
}

// writePage renders a page that is also safe to print, as it may well be in a CI log.
func writePage[Page runPage | batchPage | evalPage](w io.Writer, name string, page Page) error {
	var b strings.Builder
	if err := pages().ExecuteTemplate(&b, name, page); err != nil {
		return err
	}
	// Dropping a whole escape sequence here could take markup with it.
	text := printable(strings.ReplaceAll(b.String(), "\x1b", "\uFFFD"))
	var safe strings.Builder
	for line := range strings.Lines(text) {
		if defuse(line) != line { // the references show the same text
			line = strings.NewReplacer("::", "&#58;&#58;", "[", "&#91;").Replace(line)
		}
		safe.WriteString(defuse(line))
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// A stat is one figure at the top of a page.
type stat struct{ Name, Value, Detail string }
