package lsp

import (
	"encoding/json"
	"net/url"
	"path"
	"strings"
)

// The part of the Language Server Protocol (3.17) that the tools use.

// The errors from codeServerCancelled to codeRequestCancelled, with "content modified" between them, invite a retry.
const (
	codeServerCancelled  = -32802
	codeRequestCancelled = -32800
)

// position counts from 0, and its Character counts UTF-16 units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct{ Start, End position }

// location is a Location, or with the last two fields a LocationLink.
type location struct {
	URI                  string
	Range                span
	TargetURI            string
	TargetSelectionRange span
}

// locations is null, one location or a list.
type locations []location

func (l *locations) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '{' {
		*l = make(locations, 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]location)(l))
}

type folder struct {
	URI  string `json:"uri"`
	Name string `json:"name"`
}

type initializeParams struct {
	ProcessID    *int            `json:"processId"` // null: the sandbox may hide ours, and the server would then exit
	ClientInfo   json.RawMessage `json:"clientInfo"`
	RootURI      string          `json:"rootUri"`
	Folders      []folder        `json:"workspaceFolders"`
	Capabilities json.RawMessage `json:"capabilities"`
}

type initializeResult struct {
	Capabilities struct {
		PositionEncoding   string
		DiagnosticProvider *json.RawMessage
		TextDocumentSync   json.RawMessage // a number, or options
	}
}

func (r initializeResult) wantsSave() bool {
	var options struct{ Save json.RawMessage }
	_ = json.Unmarshal(r.Capabilities.TextDocumentSync, &options)
	return len(options.Save) > 0 && string(options.Save) != "false" && string(options.Save) != "null"
}

type documentID struct {
	URI        string  `json:"uri"`
	Version    int     `json:"version,omitempty"`
	LanguageID string  `json:"languageId,omitempty"`
	Text       *string `json:"text,omitempty"`
}

// documentParams serves every message about one document.
type documentParams struct {
	Document documentID        `json:"textDocument"`
	Changes  []wholeText       `json:"contentChanges,omitempty"`
	Text     *string           `json:"text,omitempty"`
	Position *position         `json:"position,omitempty"`
	Context  *referenceContext `json:"context,omitempty"`
	NewName  string            `json:"newName,omitempty"`
}

type wholeText struct {
	Text string `json:"text"`
}

type referenceContext struct {
	IncludeDeclaration bool `json:"includeDeclaration"`
}

const (
	fileCreated = 1
	fileChanged = 2
	fileDeleted = 3
)

type fileEvent struct {
	URI  string `json:"uri"`
	Type int    `json:"type"`
}

type fileEvents struct {
	Changes []fileEvent `json:"changes"`
}

type diagnostic struct {
	Range    span
	Severity int
	Source   string
	Code     json.RawMessage // a number or a string
	Message  string
}

type publication struct {
	URI         string
	Version     int
	Diagnostics []diagnostic
}

type progress struct {
	Token json.RawMessage
	Value struct{ Kind, Title string }
}

type textEdit struct {
	Range   span
	NewText string
}

type workspaceEdit struct {
	Changes         map[string][]textEdit
	DocumentChanges []documentChange
}

// documentChange is a TextDocumentEdit if it has no Kind, else a CreateFile, RenameFile or DeleteFile.
type documentChange struct {
	TextDocument        documentID
	Edits               []textEdit
	Kind                string
	URI, OldURI, NewURI string
	Options             struct{ Overwrite, IgnoreIfExists, IgnoreIfNotExists bool }
}

func fileURI(abs string) string {
	return (&url.URL{Scheme: "file", Path: abs}).String()
}

func filePath(uri string) (abs string, ok bool) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path) {
		return "", false
	}
	return path.Clean(u.Path), true
}

// sameFile looks past the escapes, in which servers differ.
func sameFile(a, b string) bool {
	pathA, ok := filePath(a)
	pathB, _ := filePath(b)
	return ok && pathA == pathB
}

// languageID is the extension, but for the languages that the protocol names otherwise.
func languageID(name string) string {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	for _, row := range [...]string{
		"c h", "clojure clj cljs", "cpp cc cxx hh hpp hxx", "csharp cs", "elixir ex exs", "erlang erl hrl", "fsharp fs",
		"haskell hs", "javascript js cjs mjs", "javascriptreact jsx", "julia jl", "kotlin kt kts", "latex tex",
		"markdown md", "objective-c m", "objective-cpp mm", "ocaml ml mli", "perl pl pm", "powershell ps1",
		"python py pyi", "ruby rb", "rust rs", "shellscript sh bash", "terraform tf", "typescript ts cts mts",
		"typescriptreact tsx", "yaml yml",
	} {
		if id, extensions, _ := strings.Cut(row, " "); strings.Contains(" "+extensions+" ", " "+extension+" ") {
			return id
		}
	}
	if base := path.Base(name); extension == "" || base == "go.mod" || base == "go.sum" || base == "go.work" {
		return strings.ToLower(base)
	}
	return extension
}
