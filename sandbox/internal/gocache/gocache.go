// Package gocache is a GOCACHEPROG that lets a confined go command start warm:
// it reads the user's build cache, and writes only a private one.
package gocache

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"agentrun/internal/atomicfile"
)

// The protocol is that of cmd/go/internal/cacheprog.
type request struct {
	ID       int64
	Command  string
	ActionID []byte
	OutputID []byte
	BodySize int64
}

type response struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

// Serve answers one go command. Both folders are in the go command's own layout.
func Serve(in io.Reader, out io.Writer, shared, private string) error {
	requests, responses := json.NewDecoder(bufio.NewReaderSize(in, 64<<10)), json.NewEncoder(out)
	res := response{KnownCommands: []string{"get", "put", "close"}}
	for {
		if err := responses.Encode(res); err != nil {
			return err
		}
		var req request
		if err := requests.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch req.Command {
		case "get":
			res = get(private, req.ActionID)
			if res.Miss {
				res = get(shared, req.ActionID)
			}
		case "put":
			var body []byte
			if req.BodySize > 0 {
				if err := requests.Decode(&body); err != nil {
					return err
				}
			}
			res = put(private, req, body)
		case "close":
			return responses.Encode(response{ID: req.ID})
		default:
			res = response{Err: "unknown command " + req.Command}
		}
		res.ID = req.ID
	}
}

func file(cache string, id []byte, suffix string) string {
	name := hex.EncodeToString(id)
	return filepath.Join(cache, name[:min(2, len(name))], name+suffix)
}

func get(cache string, action []byte) response {
	var res response
	var id []byte
	var nanos int64
	entry, _ := os.ReadFile(file(cache, action, "-a"))
	if _, err := fmt.Sscanf(string(entry), "v1 %x %x %d %d", &id, &res.OutputID, &res.Size, &nanos); err != nil {
		return response{Miss: true}
	}
	res.DiskPath, res.Time = file(cache, res.OutputID, "-d"), new(time.Unix(0, nanos))
	if info, err := os.Stat(res.DiskPath); err != nil || !info.Mode().IsRegular() || info.Size() != res.Size {
		return response{Miss: true}
	}
	return res
}

func put(cache string, req request, body []byte) response {
	path := file(cache, req.OutputID, "-d")
	err := write(path, body)
	if err == nil {
		err = write(file(cache, req.ActionID, "-a"),
			fmt.Appendf(nil, "v1 %x %x %20d %20d\n", req.ActionID, req.OutputID, len(body), time.Now().UnixNano()))
	}
	if err != nil {
		return response{Err: err.Error()}
	}
	return response{DiskPath: path}
}

// write renames the file into place, as other go commands may be reading. A cache needs no sync.
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, content, 0o600)
}
