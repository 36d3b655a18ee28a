// Package textfile reads the text and YAML files that people write by hand.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Read returns a file's text as UTF-8 with LF line ends, whether it was saved
// as UTF-8 or UTF-16, with a byte order mark or with CRLF. It refuses a file of
// more than limit bytes, a folder and a device. A pipe, such as the shell's
// <(command), is read to its end. Every error is an *fs.PathError.
func Read(path string, limit int64) ([]byte, error) { return read(path, limit, Decode) }

func read(path string, limit int64, decode func([]byte) ([]byte, error)) ([]byte, error) {
	data, err := readBytes(path, limit)
	if err == nil {
		data, err = decode(data)
	}
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, nil
}

// Decode turns the bytes of a text file into UTF-8 with LF line ends.
func Decode(data []byte) ([]byte, error) {
	var err error
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")), len(data) > 1 && data[0] != 0 && data[1] == 0:
		data, err = fromUTF16(data, unicode.LittleEndian)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), len(data) > 1 && data[0] == 0 && data[1] != 0:
		data, err = fromUTF16(data, unicode.BigEndian)
	}
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errBinary
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, '\r') >= 0 {
		lineEnd := "\r\n"
		if bytes.IndexByte(data, '\n') < 0 {
			lineEnd = "\r"
		}
		data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
	}
	if !utf8.Valid(data) {
		return nil, &Error{Line: firstInvalidLine(data), Message: "the text is not UTF-8", Hint: "save the file as UTF-8"}
	}
	return data, nil
}

var errBinary = errors.New("it holds binary data, not text")

func readBytes(path string, limit int64) ([]byte, error) {
	// Stat comes first because opening a device can block or have effects.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder, not a file")
	case !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeNamedPipe:
		return nil, errors.New("it is a device or a socket, not a file")
	case info.Size() > limit:
		return nil, tooLarge(limit)
	}
	// Opening must not wait for a named pipe to get a writer, but reads should block as usual.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := syscall.SetNonblock(int(file.Fd()), false); err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	}
	switch {
	case int64(buffer.Len()) > limit:
		return nil, tooLarge(limit)
	case buffer.Len() == 0 && !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe that nothing writes to")
	}
	return buffer.Bytes(), nil
}

func tooLarge(limit int64) error {
	size, unit := limit, "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size < 1024 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return fmt.Errorf("it is larger than the limit of %d %s", size, unit)
}

// fromUTF16 takes data for binary if it is not valid UTF-16, which shows in its not encoding back to the same.
func fromUTF16(data []byte, order unicode.Endianness) ([]byte, error) {
	codec := unicode.UTF16(order, unicode.IgnoreBOM)
	text, _ := codec.NewDecoder().Bytes(data) // it replaces what is invalid
	if again, _ := codec.NewEncoder().Bytes(text); !bytes.Equal(again, data) {
		return nil, errBinary
	}
	return text, nil
}

func firstInvalidLine(data []byte) int {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) {
			break
		}
	}
	return number
}
