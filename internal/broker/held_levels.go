package broker

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// DelayLevels are the delays that clients choose by number, from 1.
type DelayLevels []time.Duration

// DefaultDelayLevels returns RocketMQ's.
func DefaultDelayLevels() DelayLevels {
	const s, m, h = time.Second, time.Minute, time.Hour
	return DelayLevels{s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h}
}

// delay takes a level beyond the list for the last.
func (l DelayLevels) delay(level int64) time.Duration { return l[min(max(level, 1), int64(len(l)))-1] }

// levelUnits are those of RocketMQ's messageDelayLevel, and milliseconds.
var levelUnits = []struct {
	name string
	size time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// UnmarshalText reads a list such as "1s 5m 2h 1d".
func (l *DelayLevels) UnmarshalText(text []byte) error {
	*l = nil
	for word := range strings.FieldsFuncSeq(strings.ToLower(string(text)), func(r rune) bool { return unicode.IsSpace(r) || r == ',' }) {
		delay, ok := parseLevel(word)
		if !ok {
			return fmt.Errorf("%q is not a delay level; write a whole number and ms, s, m, h or d, up to 40d", word)
		}
		*l = append(*l, delay)
	}
	if len(*l) == 0 {
		return errors.New("there must be a delay level; write them like '1s 5m 2h'")
	}
	return nil
}

func parseLevel(word string) (time.Duration, bool) {
	for _, unit := range levelUnits {
		if digits, found := strings.CutSuffix(word, unit.name); found {
			if n, err := strconv.ParseUint(digits, 10, 63); err == nil && n > 0 && time.Duration(n) <= MaxDelay/unit.size {
				return time.Duration(n) * unit.size, true
			}
		}
	}
	return 0, false
}

func (l DelayLevels) String() string {
	words := make([]string, len(l))
	for i, delay := range l {
		for _, unit := range levelUnits {
			if words[i] = fmt.Sprint(int64(delay/unit.size), unit.name); delay%unit.size == 0 {
				break
			}
		}
	}
	return strings.Join(words, " ")
}
