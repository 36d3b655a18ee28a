package patch

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A binary section holds zlib data in git's base 85. Each line begins with a letter for its number of bytes.
const (
	binaryMarker = "GIT binary patch\n"
	digits85     = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

var (
	errBinary = errors.New("its binary content is damaged")
	values85  = func() (values [256]uint8) { // of each digit, plus one
		for i := range len(digits85) {
			values[digits85[i]] = uint8(i) + 1
		}
		return values
	}()
)

// writeLiteral leaves an error for Flush to report.
func writeLiteral(w *bufio.Writer, data []byte) {
	fmt.Fprintf(w, "literal %d\n", len(data))
	lines := &encoder85{w: w}
	packer, _ := zlib.NewWriterLevel(lines, zlib.BestSpeed) // the level is valid
	_, _ = packer.Write(data)
	_ = packer.Close()
	lines.flush()
	_ = w.WriteByte('\n')
}

type encoder85 struct {
	w    *bufio.Writer
	held [len(lineLengths)]byte
	n    int
}

func (e *encoder85) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(e.held[e.n:], rest)
		e.n, rest = e.n+n, rest[n:]
		if e.n == len(e.held) {
			e.flush()
		}
	}
	return len(p), nil
}

func (e *encoder85) flush() {
	if e.n == 0 {
		return
	}
	clear(e.held[e.n:])
	line := append(e.w.AvailableBuffer(), lineLengths[e.n-1])
	for at := 0; at < e.n; at += 4 {
		v := binary.BigEndian.Uint32(e.held[at:])
		line = append(line, digits85[v/(85*85*85*85)], digits85[v/(85*85*85)%85], digits85[v/(85*85)%85],
			digits85[v/85%85], digits85[v%85])
	}
	_, _ = e.w.Write(append(line, '\n'))
	e.n = 0
}

// decoder85 reads lines up to an empty one.
type decoder85 struct {
	lines []byte
	held  [len(lineLengths)]byte
	ready []byte
}

func (d *decoder85) Read(p []byte) (int, error) {
	if len(d.ready) == 0 {
		if err := d.decodeLine(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.ready)
	d.ready = d.ready[n:]
	return n, nil
}

func (d *decoder85) decodeLine() error {
	line, rest, _ := bytes.Cut(d.lines, []byte("\n"))
	if len(line) == 0 {
		return io.EOF
	}
	n := strings.IndexByte(lineLengths, line[0]) + 1
	groups := (n + 3) / 4
	if n == 0 || len(line) != 1+5*groups {
		return errBinary
	}
	for group := range groups {
		var v uint32
		for _, digit := range line[1+5*group:][:5] {
			if values85[digit] == 0 {
				return errBinary
			}
			v = v*85 + uint32(values85[digit]-1)
		}
		binary.BigEndian.PutUint32(d.held[4*group:], v)
	}
	d.lines, d.ready = rest, d.held[:n]
	return nil
}

// binaryContent is the forward half of a binary section, unpacked: the new content, or a delta that makes it.
type binaryContent struct {
	*bufio.Reader
	delta bool
	size  int64 // of the new content
}

func openBinary(section []byte) (binaryContent, error) {
	header, lines, _ := bytes.Cut(section, []byte("\n"))
	method, number, _ := strings.Cut(string(header[:min(len(header), 40)]), " ")
	size, err := strconv.ParseUint(number, 10, 63)
	if err != nil || method != "literal" && method != "delta" {
		return binaryContent{}, errBinary
	}
	unpacked, err := zlib.NewReader(&decoder85{lines: lines})
	if err != nil {
		return binaryContent{}, errBinary
	}
	content := binaryContent{Reader: bufio.NewReader(unpacked), delta: method == "delta"}
	if content.delta { // it begins with the old size and the new
		_, oldErr := binary.ReadUvarint(content)
		size, err = binary.ReadUvarint(content)
		if oldErr != nil || err != nil || int64(size) < 0 {
			return binaryContent{}, errBinary
		}
	}
	content.size = int64(size)
	return content, nil
}

// writeTo writes the new content. The caller checks it against its hash.
func (c binaryContent) writeTo(out *output, old *Source) error {
	if !c.delta {
		return c.copyNew(out, c.size)
	}
	for int64(out.size) < c.size {
		op, err := c.ReadByte()
		switch {
		case err != nil || op == 0:
			return errBinary
		case op < 0x80: // so many new bytes follow
			err = c.copyNew(out, int64(op))
		default:
			err = c.copyOld(out, old, op)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyNew writes the next n bytes.
func (c binaryContent) copyNew(out *output, n int64) error {
	for n > 0 {
		piece, err := c.Peek(int(min(n, int64(c.Size()))))
		if err != nil {
			return errBinary
		}
		if _, err := out.Write(piece); err != nil {
			return err
		}
		taken, _ := c.Discard(len(piece)) // it is buffered
		n -= int64(taken)
	}
	return nil
}

// copyOld follows a delta's order to copy. The op's bits say which bytes of the offset and length are given.
func (c binaryContent) copyOld(out *output, old *Source, op byte) error {
	var fields uint64
	for bit := range 7 {
		if op>>bit&1 == 0 {
			continue
		}
		b, err := c.ReadByte()
		if err != nil {
			return errBinary
		}
		fields |= uint64(b) << (8 * bit)
	}
	offset, length := fields&(1<<32-1), fields>>32
	if length == 0 {
		length = 1 << 16
	}
	if offset+length > uint64(old.size) {
		return errBinary
	}
	return old.copyRange(out, int(offset), int(offset+length))
}
