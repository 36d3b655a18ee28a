package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"agentrun/runner/runlog"
)

const maxIDBytes = 200

// idFlaw says why id can't name a folder on Linux, on macOS and in an Actions artifact, or returns "".
func idFlaw(id string) string {
	reserved := []string{resultsFile, predictionsFile, stateDir, runlog.EventsFile, runlog.ResultFile}
	unsafe := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`/\:*?"<>|`+"\uFFFD", r) }
	switch at := strings.IndexFunc(id, unsafe); {
	case id == "":
		return "it is empty"
	case len(id) > maxIDBytes:
		return fmt.Sprintf("it is longer than %d bytes", maxIDBytes)
	case at >= 0:
		return fmt.Sprintf("it holds %q", []rune(id[at:])[0])
	case id[0] == '.' || id[0] == '-':
		return fmt.Sprintf("it starts with %q", id[0])
	case strings.HasSuffix(id, "."):
		return "it ends with '.'"
	case slices.Contains(reserved, folderKey(id)):
		return "the name is reserved"
	}
	return ""
}

// folderKey is the same for ids that a file system may take for one name.
func folderKey(id string) string { return strings.ToLower(strings.ToUpper(norm.NFD.String(id))) }

// Shard is part Index, from 1, of Count.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

const maxShards = 10_000

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	var s Shard
	s.Index, _ = strconv.Atoi(index)
	s.Count, _ = strconv.Atoi(count)
	if !s.valid() {
		return s, fmt.Errorf("%q is not I/N, with I from 1 to N, and N up to %d", text, maxShards)
	}
	return s, nil
}

func (s Shard) valid() bool { return 1 <= s.Index && s.Index <= s.Count && s.Count <= maxShards }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// owns goes by the id alone, so that adding, removing or sorting rows moves no item to another shard.
func (s Shard) owns(id string) bool {
	sum := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Count) == uint64(s.Index-1)
}

// pick returns the shard's part of the items.
func (s Shard) pick(items []item) []item {
	return slices.DeleteFunc(items, func(it item) bool { return !s.owns(it.id) })
}

func (s Shard) fileName() string { return fmt.Sprintf("shard-%d-of-%d", s.Index, s.Count) }
