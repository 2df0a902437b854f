package filter

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"unsafe"
)

// maxWholeDigits keeps a number below 1e308, where a float64 cannot overflow.
const maxWholeDigits = 308

// number keeps signed and unsigned 64-bit integers exact, because ids and
// nanosecond times differ in digits that a float64 drops.
type number struct {
	rounded   float64
	magnitude uint64 // Only if exact.
	exact     bool
}

func (n number) negated() number {
	n.rounded = -n.rounded
	return n
}

func (n number) compare(other number) int {
	switch {
	case n.rounded != other.rounded || !n.exact || !other.exact:
		return cmp.Compare(n.rounded, other.rounded)
	case n.rounded < 0:
		return cmp.Compare(other.magnitude, n.magnitude)
	default:
		return cmp.Compare(n.magnitude, other.magnitude)
	}
}

// parseNumber reads a decimal number. It allocates nothing, whatever the text.
func parseNumber(text []byte) (n number, ok bool) {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	text, negative := cutSign(text)
	if n, ok = parseInteger(text); !ok {
		n.rounded, ok = parseFloat(text)
	}
	if negative {
		n = n.negated()
	}
	return n, ok
}

func parseInteger(text []byte) (number, bool) {
	var sum uint64
	for _, c := range text {
		digit := uint64(c - '0')
		if digit > 9 || sum > math.MaxUint64/10 || sum*10 > math.MaxUint64-digit {
			return number{}, false
		}
		sum = sum*10 + digit
	}
	return number{rounded: float64(sum), magnitude: sum, exact: true}, len(text) > 0
}

// parseFloat rules out bad syntax and overflow itself, as strconv allocates its errors.
func parseFloat(text []byte) (float64, bool) {
	d, rest := cutDecimal(text)
	// Java reads 1.5f and 1.5d. Without a point, 30d is more likely a duration or an id.
	suffixed := d.hasPoint && len(rest) == 1 && (lower(rest[0]) == 'f' || lower(rest[0]) == 'd')
	switch {
	case len(d.text) == 0:
		return math.Inf(1), string(text) == "Infinity"
	case len(rest) > 0 && !suffixed:
		return 0, false
	case d.overflows():
		return math.Inf(1), true
	}
	// A copy of a long number would go to the heap, and strconv does not keep the string.
	value, err := strconv.ParseFloat(unsafe.String(&d.text[0], len(d.text)), 64)
	return value, err == nil
}

// decimal is the spelling of an unsigned number: digits, a point, an exponent.
type decimal struct {
	text, whole, fraction []byte
	hasPoint              bool
	exponent              int
}

// cutDecimal takes the longest number from the start of text, which may be none.
func cutDecimal(text []byte) (d decimal, rest []byte) {
	d.whole, rest = cutDigits(text)
	if d.hasPoint = len(rest) > 0 && rest[0] == '.'; d.hasPoint {
		d.fraction, rest = cutDigits(rest[1:])
	}
	if len(d.whole)+len(d.fraction) == 0 {
		return decimal{}, text
	}
	if len(rest) > 0 && lower(rest[0]) == 'e' {
		unsigned, negative := cutSign(rest[1:])
		if digits, after := cutDigits(unsigned); len(digits) > 0 {
			for _, c := range digits {
				d.exponent = min(d.exponent*10+int(c-'0'), math.MaxInt32/16)
			}
			if rest = after; negative {
				d.exponent = -d.exponent
			}
		}
	}
	d.text = text[:len(text)-len(rest)]
	return d, rest
}

func (d *decimal) overflows() bool {
	if len(d.whole)+d.exponent <= maxWholeDigits {
		return false
	}
	if whole := bytes.TrimLeft(d.whole, "0"); len(whole) > 0 {
		return len(whole)+d.exponent > maxWholeDigits
	}
	significant := bytes.TrimLeft(d.fraction, "0")
	zeros := len(d.fraction) - len(significant)
	return len(significant) > 0 && d.exponent-zeros > maxWholeDigits
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// lower is only good for comparing with an ASCII letter.
func lower(c byte) byte { return c | 0x20 }
