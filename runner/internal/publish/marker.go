package publish

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"agentrun/runner/internal/publish/forge"
)

const markerStart, markerEnd = "<!-- agentrun ", " -->"

// marker is the hidden first line of all that is posted, by which a later publish knows it. The forge is
// the only place where anything is remembered. Later versions must read it: add fields, never change one.
type marker struct {
	// Key names a comment, a review or a comment on a line among those of other tasks.
	Key string `json:"key,omitempty"`
	// Content changes whenever the text has to.
	Content string `json:"content,omitempty"`

	// The rest is for a pull request.
	Change    string `json:"change,omitempty"` // the patch, wherever in its files it applies
	Commit    string `json:"commit,omitempty"` // the base and the tree
	Extras    string `json:"extras,omitempty"` // the labels and reviewers, once they are added
	Closes    string `json:"closes,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"` // agentrun closed it, and not a person
}

// on returns body with the marker as its first line.
func (m marker) on(body string) string {
	data, _ := json.Marshal(m) // it escapes the > that could end the comment
	return markerStart + string(data) + markerEnd + "\n\n" + body
}

// cutMarker reads only the first line, which no text of a run can reach.
func cutMarker(body string) (m marker, rest string) {
	first, rest, _ := strings.Cut(body, "\n")
	data, marked := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(first), markerEnd), markerStart)
	if !marked || json.Unmarshal([]byte(data), &m) != nil {
		return marker{}, body
	}
	return m, strings.TrimLeft(rest, "\r\n")
}

// pullMarker also finds the marker below what a person has written above it. A run's text comes only after it.
func pullMarker(pull forge.Pull) marker {
	m, _ := cutMarker(pull.Body[max(strings.Index(pull.Body, markerStart), 0):])
	return m
}

// key names one of the task's posts. It leaves the variables out, since some change with every push.
func (p *Publisher) key(parts ...string) string {
	return digest(append([]string{p.Task.Name, p.Item}, parts...)...)
}

// latest returns the last of the comments that has the key.
func latest(comments []forge.Comment, key string) (last forge.Comment, its marker, found bool) {
	for _, comment := range comments {
		if m, _ := cutMarker(comment.Body); m.Key == key {
			last, its, found = comment, m, true
		}
	}
	return last, its, found
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%.10x", hash.Sum(nil))
}
