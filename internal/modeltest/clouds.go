package modeltest

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"regexp"
	"strings"
)

// The clouds that serve the Messages API in their own way.
const (
	bedrock = "bedrock"
	vertex  = "vertex"
)

var (
	bedrockPath = regexp.MustCompile(`^/model/([^/]+)/invoke-with-response-stream$`)
	vertexPath  = regexp.MustCompile(
		`^/v1/projects/[^/]+/locations/[^/]+/publishers/anthropic/models/([^/]+):streamRawPredict$`)
)

// cloudFormat returns the format of a request to Claude on a cloud, or nil.
func cloudFormat(r *http.Request) format {
	for cloud, path := range map[string]*regexp.Regexp{bedrock: bedrockPath, vertex: vertexPath} {
		if match := path.FindStringSubmatch(r.URL.EscapedPath()); match != nil {
			return messagesFormat{cloud: cloud, model: match[1]}
		}
	}
	return nil
}

// Exception is the frame with which Bedrock reports an error inside a stream.
func Exception(kind, message string) string {
	return frame(encode(object{"message": message}), ":message-type", "exception", ":exception-type", kind)
}

func chunk(event object) string {
	payload := encode(object{"bytes": []byte(encode(event)), "p": "abcdefg"})
	return frame(payload, ":message-type", "event", ":event-type", "chunk")
}

// frame is one message of AWS's event stream. Its headers come as names and values in turn.
func frame(payload string, headers ...string) string {
	const stringType, overhead = 7, 16
	var head []byte
	for i := 0; i < len(headers); i += 2 {
		head = append(append(head, byte(len(headers[i]))), headers[i]...)
		head = binary.BigEndian.AppendUint16(append(head, stringType), uint16(len(headers[i+1])))
		head = append(head, headers[i+1]...)
	}
	out := binary.BigEndian.AppendUint32(nil, uint32(overhead+len(head)+len(payload)))
	out = binary.BigEndian.AppendUint32(out, uint32(len(head)))
	out = binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out))
	out = append(append(out, head...), payload...)
	return string(binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out)))
}

// bearer returns the token of a request, from whichever header has it.
func bearer(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
}
