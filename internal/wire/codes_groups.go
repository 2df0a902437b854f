package wire

// Requests to a consumer.
const (
	ResetConsumerOffsets   Code = 220
	GetConsumerRunningInfo Code = 307
)
