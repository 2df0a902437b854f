package naming

import (
	"regexp"
)

var (
	clusterName = regexp.MustCompile(`^[\w-]{1,100}$`)
	label       = regexp.MustCompile(`^[\w.@-]{1,100}$`)
)

// IsClusterName reports whether a cluster can have a name, which becomes part of a topic's.
func IsClusterName(name string) bool { return clusterName.MatchString(name) }

// IsLabel reports whether a broker group or a room can have a name.
func IsLabel(name string) bool { return label.MatchString(name) }
