package lsp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
)

const maxMessage = 64 << 20

// codec frames messages as the protocol does. It reads more carefully than the
// library's: a whole body whatever follows the JSON, and never one past the limit.
type codec struct{ jsonrpc2.VSCodeObjectCodec }

func (codec) ReadObject(stream *bufio.Reader, v any) error {
	length := 0
	for {
		line, err := stream.ReadSlice('\n')
		if err != nil {
			return err
		}
		name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
		if name == "" && length > 0 {
			break
		}
		// Other lines are passed over, a wrapper script's chatter among them.
		if strings.EqualFold(name, "Content-Length") {
			length, err = strconv.Atoi(strings.TrimSpace(value))
			if err != nil || length > maxMessage {
				return fmt.Errorf("the length %q is no number up to %d", value, maxMessage)
			}
		}
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(stream, body); err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}
