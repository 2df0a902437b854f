package admin

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is written as in "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Whole days may come first, as in "1d12h".
func (d *Duration) UnmarshalText(text []byte) error {
	const longest = 10 * 366 * 24 * time.Hour
	days, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	count, daysErr := strconv.ParseUint(days, 10, 16)
	parsed, err := time.ParseDuration(rest)
	whole := time.Duration(count) * 24 * time.Hour
	if daysErr != nil || err != nil || parsed < 0 || parsed > longest-whole {
		return fmt.Errorf("%.40q is not a length of time up to 10 years; write it like 500ms, 90s, 10m, 2h or 3d", text)
	}
	*d = Duration(whole + parsed)
	return nil
}

func millis(n int64) Duration { return Duration(time.Duration(n) * time.Millisecond) }

func (d Duration) millis() int64 { return time.Duration(d).Milliseconds() }
