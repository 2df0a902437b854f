package env

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadAheadGrowsWithTheReadAndExpires(t *testing.T) {
	const mebibyte = 1 << 20
	synctest.Test(t, func(t *testing.T) {
		var asked []int64
		window := newReadAheadWindow(20*mebibyte+100, func(offset, _ int64) { asked = append(asked, offset/mebibyte) })
		size := 100
		expect := func(what string, reached []int64, want ...int64) {
			t.Helper()
			for i := range reached {
				reached[i] *= mebibyte
			}
			asked = nil
			if window.ReadAhead(reached, size); !slices.Equal(asked, want) {
				t.Errorf("%s asked for the steps %v, want %v", what, asked, want)
			}
		}
		expect("a short read across a border", []int64{0, 0, 1}, 0, 1)
		expect("another reader there", []int64{1})
		expect("going on", []int64{2, 3}, 2, 3, 4, 5)
		expect("a long read", []int64{4, 6, 8, 9}, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
		expect("the end, and a damaged index", []int64{16, 20, 4095}, 17, 18, 19)
		time.Sleep(time.Minute)
		expect("a later reader", []int64{9}, 9)
		time.Sleep(time.Minute)
		size = 4 * mebibyte
		expect("a large record", []int64{0}, 0, 1, 2, 3, 4, 5)
		expect("the next", []int64{4}, 6, 7, 8, 9, 10, 11, 12, 13)
	})
}
