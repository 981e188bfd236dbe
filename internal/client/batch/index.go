package batch

import (
	"encoding/binary"

	"mcpq/internal/system/spool"
)

const indexEntrySize = 16

// An index says where in a journal each line's record is. It is a file, so that resuming
// a long run takes no more memory than a short one. Nil is empty. Get is safe for concurrent use.
type index struct {
	*spool.File
	// last is the highest place that it has.
	last int
}

func newIndex() (*index, error) {
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	return &index{File: file}, nil
}

func (x *index) put(place int, offset int64, size int) error {
	x.last = max(x.last, place)
	entry := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(offset)), uint64(size))
	_, err := x.WriteAt(entry, int64(place)*indexEntrySize)
	return err
}

// get returns a size of 0 for a place that has no record.
func (x *index) get(place int) (offset int64, size int, err error) {
	if x == nil || place > x.last {
		return 0, 0, nil
	}
	var entry [indexEntrySize]byte
	_, err = x.ReadAt(entry[:], int64(place)*indexEntrySize)
	return int64(binary.BigEndian.Uint64(entry[:8])), int(binary.BigEndian.Uint64(entry[8:])), err
}
