package broker

// These are for front ends whose protocol has a code for each kind of name.

// CheckTopicName says why no topic can have a name.
func CheckTopicName(name string) error { return checkTopicName(name) }

// CheckClientID says why no client can have an id.
func CheckClientID(id string) error { return checkClientID(id) }
