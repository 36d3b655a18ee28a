package lines_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"agentrun/runner/acp/internal/lines"
)

func describe(r io.Reader) (all []string) {
	for m, err := range lines.Read(r) {
		id := ""
		if m.ID != nil {
			id = string(*m.ID)
		}
		all = append(all, fmt.Sprintf("%s|%s|%v", id, m.Method, err))
	}
	return all
}

func TestReadSortsLinesHoweverTheyArrive(t *testing.T) {
	input := "\ufeff" + `{"id":1,"method":"a"}` + "\r\n\n  \n" + `{"method":"b"}` + "\nbanner\n{}\n" +
		`{"id":2,"error":"text"}` + "\n" + `{"id":"c","result":null}`
	invalid := "||" + lines.ErrInvalid.Error()
	want := []string{"1|a|<nil>", "|b|<nil>", invalid, invalid, invalid, `"c"||<nil>`}
	for _, r := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
		if got := describe(r); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestReadGoesOnAfterALongLine(t *testing.T) {
	input := `{"id":7,"params":"` + strings.Repeat("x", 2*lines.Max+1) + "\"}\n" + `{"method":"next"}` + "\n"
	want := []string{"7||" + lines.ErrTooLong.Error(), "|next|<nil>"}
	if got := describe(strings.NewReader(input)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
