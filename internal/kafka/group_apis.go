package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// groupAPIs are the requests of consumer groups and their tools.
func groupAPIs() map[kmsg.Key]api {
	return map[kmsg.Key]api{}
}
