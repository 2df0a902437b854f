package broker

// These are for front ends whose protocol has a code for each kind of name.

// CheckTopicName says why no topic can have a name.
func CheckTopicName(name string) error { return checkTopicName(name) }

// CheckGroupName says why no group can have a name.
func CheckGroupName(name string) error { return checkGroupName(name) }

// CheckClientID says why no client can have an id.
func CheckClientID(id string) error { return checkClientID(id) }
