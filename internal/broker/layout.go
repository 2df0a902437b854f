package broker

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/store"
)

// Order is what keeps each key of an ordered topic in its queue.
type Order = store.Order

const maxLayoutSize = 32 << 10

// Stock clients crash on a layout of another form.
var legalLayout = regexp.MustCompile(`^[^:;]+:\d{1,5}(;[^:;]+:\d{1,5})*$`)

// Layout writes down how many queues each broker group has, in the order in which
// producers list them.
func Layout(queues map[string]int32) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		if queues[name] > 0 {
			parts = append(parts, fmt.Sprintf("%s:%d", name, queues[name]))
		}
	}
	return strings.Join(parts, ";")
}

// ParseLayout is the reverse of Layout.
func ParseLayout(layout string) map[string]int32 {
	queues := map[string]int32{}
	for part := range strings.SplitSeq(layout, ";") {
		name, count, _ := strings.Cut(part, ":")
		if n, err := strconv.ParseInt(count, 10, 32); err == nil && n > 0 {
			queues[name] = int32(n)
		}
	}
	return queues
}

// CheckLayout accepts what Layout writes.
func CheckLayout(layout string) error {
	if layout != "" && (len(layout) > maxLayoutSize || !legalLayout.MatchString(layout)) {
		return fmt.Errorf("%w: %.40q is not a layout of up to %d bytes, such as broker-a:4;broker-b:4", ErrInvalid, layout, maxLayoutSize)
	}
	return nil
}
