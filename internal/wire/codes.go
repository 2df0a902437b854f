package wire

// Version is the protocol release that we announce: RocketMQ 5.3.3. Java
// clients enable features by it.
const Version = 479

// GoClientVersion is in the headers of every release of Apache's Go client.
const GoClientVersion = 317

// Code says what a request asks for, or how it went.
type Code int32

// Requests to a broker.
const (
	SendMessage          Code = 10
	PullMessage          Code = 11
	QueryMessage         Code = 12
	QueryConsumerOffset  Code = 14
	UpdateConsumerOffset Code = 15
	UpdateTopic          Code = 17
	SearchOffset         Code = 29
	GetMaxOffset         Code = 30
	GetMinOffset         Code = 31
	GetEarliestStoreTime Code = 32
	ViewMessage          Code = 33
	Heartbeat            Code = 34
	UnregisterClient     Code = 35
	SendBack             Code = 36
	EndTransaction       Code = 37
	GetConsumerList      Code = 38
	LockQueues           Code = 41
	UnlockQueues         Code = 42
	CheckClientConfig    Code = 46
	UpdateGroup          Code = 200
	GetAllGroups         Code = 201
	DeleteGroup          Code = 207
	DeleteTopicInBroker  Code = 215
	SendMessageV2        Code = 310
	SendBatchMessage     Code = 320
	SendReply            Code = 324
	SendReplyV2          Code = 325
	LitePullMessage      Code = 361
	RecallMessage        Code = 370
)

// Requests to a name server.
const (
	GetRoute                Code = 105
	GetClusterInfo          Code = 106
	GetAllTopics            Code = 206
	DeleteTopicInNameServer Code = 216
)

// Requests to a client.
const (
	CheckTransaction       Code = 39
	NotifyConsumersChanged Code = 40
	ResetClientOffsets     Code = 220
	PushReply              Code = 326
)

// Replies.
const (
	Success                   Code = 0
	SystemError               Code = 1
	SystemBusy                Code = 2
	NotSupported              Code = 3
	FlushDiskTimeout          Code = 10
	SlaveNotAvailable         Code = 11
	FlushSlaveTimeout         Code = 12
	MessageIllegal            Code = 13
	ServiceNotAvailable       Code = 14
	NoPermission              Code = 16
	TopicNotExist             Code = 17
	PullNotFound              Code = 19
	PullRetryImmediately      Code = 20
	PullOffsetMoved           Code = 21
	QueryNotFound             Code = 22
	SubscriptionInvalid       Code = 23
	SubscriptionNotExist      Code = 24
	SubscriptionGroupNotExist Code = 26
	InvalidParameter          Code = 29
	IllegalOperation          Code = 604
	GoAway                    Code = 1500
)

// Bits of a pull's sysFlag field.
const (
	PullCommitsOffset   = 1
	PullMayWait         = 2
	PullHasSubscription = 4
)

// Values of an end-transaction's commitOrRollback field. 0 means unknown.
const (
	TransactionCommit   = 8
	TransactionRollback = 12
)

// Bits of a topic's perm field.
const (
	PermitWrite = 2
	PermitRead  = 4
)

// Permissions returns a topic's perm field.
func Permissions(readable, writable bool) (perm int32) {
	if readable {
		perm |= PermitRead
	}
	if writable {
		perm |= PermitWrite
	}
	return perm
}
