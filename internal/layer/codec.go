package layer

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A store's files are sequences of rows: some numbers, a name, and perhaps content. The encoding
// is written out here because encoding/gob would add to every start of the program.
type row struct {
	record
	now     Stat   // what Trim found at the path
	content []byte // if the record's offset is 0 and not notKept; only in what Trim leaves
}

var errDamaged = errors.New("it is damaged")

// numbers lists a stat's fields in the order in which a row has them.
func (st Stat) numbers() []int64 {
	return []int64{int64(st.Mode), int64(st.UID), int64(st.GID), st.Size, st.Mtime, st.Ctime, int64(st.Ino)}
}

func statOf(n []int64) Stat {
	return Stat{uint32(n[0]), uint32(n[1]), uint32(n[2]), n[3], n[4], n[5], uint64(n[6])}
}

func (r row) writeTo(out io.Writer) error {
	var unsure int64
	if r.unsure {
		unsure = 1
	}
	data := make([]byte, 0, 96+len(r.name)+len(r.content))
	rest := []int64{r.offset, unsure, int64(len(r.name)), int64(len(r.content))}
	for _, n := range slices.Concat(r.numbers(), r.now.numbers(), rest) {
		data = binary.AppendVarint(data, n)
	}
	_, err := out.Write(append(append(data, r.name...), r.content...))
	return err
}

func parseRows(data []byte) (rows []row, err error) {
	for len(data) > 0 {
		var n [7 + 7 + 4]int64
		for i := range n {
			value, size := binary.Varint(data)
			if size <= 0 {
				return nil, errDamaged
			}
			n[i], data = value, data[size:]
		}
		name, content := n[16], n[17]
		if name < 0 || content < 0 || name > int64(len(data)) || content > int64(len(data))-name {
			return nil, errDamaged
		}
		r := record{found: found{string(data[:name]), statOf(n[:7])}, offset: n[14], unsure: n[15] != 0}
		rows = append(rows, row{record: r, now: statOf(n[7:14]), content: data[name:][:content]})
		data = data[name+content:]
	}
	return rows, nil
}
