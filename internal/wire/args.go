package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// ErrBadField marks a frame that lacks a field it needs, or has an unreadable one.
var ErrBadField = errors.New("bad header field")

// Args reads a frame's fields as typed values and keeps the first error.
type Args struct {
	frame *Frame
	err   error
}

// Args returns a reader of f's fields.
func (f *Frame) Args() Args { return Args{frame: f} }

// Err returns the first error of any read.
func (a *Args) Err() error { return a.err }

// Bytes returns a required field.
func (a *Args) Bytes(name string) []byte {
	value := a.frame.Field(name)
	if value == nil && a.err == nil {
		a.err = fmt.Errorf("%w: %s is missing", ErrBadField, name)
	}
	return value
}

// Text returns a copy of a required field.
func (a *Args) Text(name string) string { return string(a.Bytes(name)) }

// Int64 returns a required number.
func (a *Args) Int64(name string) int64 { return a.number(name, a.Bytes(name), math.MaxInt64) }

// Int32 returns a required number.
func (a *Args) Int32(name string) int32 { return int32(a.number(name, a.Bytes(name), math.MaxInt32)) }

// OptionalInt64 returns a number, or 0 if it is absent.
func (a *Args) OptionalInt64(name string) int64 {
	return a.number(name, a.frame.Field(name), math.MaxInt64)
}

// OptionalInt32 returns a number, or 0 if it is absent.
func (a *Args) OptionalInt32(name string) int32 {
	return int32(a.number(name, a.frame.Field(name), math.MaxInt32))
}

// Bool reports whether the field is present and true.
func (a *Args) Bool(name string) bool { return string(a.frame.Field(name)) == "true" }

func (a *Args) number(name string, text []byte, limit int64) int64 {
	if text == nil {
		return 0
	}
	n, ok := parseInt(text)
	if ok && -limit-1 <= n && n <= limit {
		return n
	}
	if a.err == nil {
		a.err = fmt.Errorf("%w: %s is %.40q, and must be a whole number up to %d", ErrBadField, name, text, limit)
	}
	return 0
}

func parseInt(text []byte) (int64, bool) {
	// Nearly every number is short and unsigned, and cannot overflow.
	var n int64
	for i, c := range text {
		if c < '0' || c > '9' || i == 18 {
			n, err := strconv.ParseInt(string(text), 10, 64)
			return n, err == nil
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) > 0
}
