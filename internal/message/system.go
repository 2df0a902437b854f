package message

// IsSystemProperty tells what clients and brokers write from what applications do.
func IsSystemProperty(name string) bool {
	switch name {
	case PropertyTag, PropertyKeys, PropertyUniqueID, PropertyProducerGroup, PropertyOrderingKey, "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON",
		"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "__STARTDELIVERTIME", "REAL_TOPIC", "REAL_QID",
		"TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "TIMER_DEL_UNIQKEY",
		"TRAN_MSG", "TRANSACTION_CHECK_TIMES", "__transactionId__",
		"RETRY_TOPIC", "ORIGIN_MESSAGE_ID", "RECONSUME_TIME", "MAX_RECONSUME_TIMES",
		"CORRELATION_ID", "REPLY_TO_CLIENT", "TTL", "MSG_TYPE", "PUSH_REPLY_TIME", "ARRIVE_TIME",
		"MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME", "POP_CK",
		"__BORNHOST", "TRACE_CONTEXT", "CHECK_IMMUNITY_TIME_IN_SECONDS", "CheckImmunityTimeInSeconds", PropertyTraceWriter, PropertyRecord:
		return true
	}
	return false
}
