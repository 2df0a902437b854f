package wire

// Requests from brokers and tools to a separate name server.
const (
	PutSetting       Code = 100
	GetSetting       Code = 101
	DeleteSetting    Code = 102
	RegisterBroker   Code = 103
	UnregisterBroker Code = 104
	QueryDataVersion Code = 322
	BrokerHeartbeat  Code = 904
)

// PermitInherit is the bit of a topic's perm field that makes it a template for new topics.
const PermitInherit = 1
