package wire

// Requests of mqadmin to a broker.
const (
	UpdateTopics           Code = 18
	GetAllTopicConfigs     Code = 21
	UpdateBrokerConfig     Code = 25
	GetBrokerConfig        Code = 26
	GetBrokerStatus        Code = 28
	GetAllConsumerOffsets  Code = 43
	GetAllDelayOffsets     Code = 45
	GetTopicStats          Code = 202
	GetConsumerConnections Code = 203
	GetProducerConnections Code = 204
	GetConsumeStats        Code = 208
	ResetGroupOffsets      Code = 222
	UpdateGroups           Code = 225
	GetTopicReaders        Code = 300
	GetSystemTopics        Code = 305
	ConsumeDirectly        Code = 309
	GetTraffic             Code = 315
	GetAllConsumeStats     Code = 317
	GetAllProducers        Code = 328
	GetTopicConfig         Code = 351
	GetGroupConfig         Code = 352
)

// Requests of mqadmin to a name server.
const (
	WipeWritePermission    Code = 205
	UpdateNameServerConfig Code = 318
	GetNameServerConfig    Code = 319
	AddWritePermission     Code = 327
)

// ConsumerNotOnline answers a question about a group that has no members.
const ConsumerNotOnline Code = 206
