package wire

import (
	"fmt"
	"hash/fnv"
)

// HandOverGroup returns the name under which the members of an unordered group of Apogee's
// client lock queues, to hand them over. It is no longer than a group's name may be.
func HandOverGroup(group string) string {
	const prefix, maxGroupName = "%HANDOVER%", 120
	name := prefix + group
	if len(name) <= maxGroupName {
		return name
	}
	hash := fnv.New128a()
	hash.Write([]byte(name))
	// The start is kept, so that the name stays in its namespace.
	return fmt.Sprintf("%s%x", name[:maxGroupName-2*hash.Size()], hash.Sum(nil))
}
