package clients

// The slow ones come first, so that their waits overlap with the rest.
var scenarios = []scenario{
	{name: "stuck ordered queue is skipped", play: stuckQueueIsSkipped},
	{name: "reset with consumers running", play: resetWithConsumersRunning},
	{name: "offsets outlive consumer and broker", play: offsetsOutliveConsumerAndBroker},
	{name: "consumer resumes after a restart", play: consumerResumesAfterRestart},
	{name: "consumer resumes after a kill", play: consumerResumesAfterKill, needs: noticesDisconnects},

	{name: "three send modes", play: threeSendModes},
	{name: "receipts match deliveries", play: receiptsMatchDeliveries, needs: receipts},
	{name: "batch", play: batch, needs: batches | receipts},
	{name: "compressed body", play: compressedBody},
	{name: "lost reply stores nothing twice", play: lostReplyStoresNothingTwice, needs: receipts},
	{name: "lost reply to a batch", play: lostReplyToBatch, needs: batches | noticesDisconnects},

	{name: "delay levels", play: defaultDelayLevels, needs: delayLevels},
	{name: "operator's delay levels", play: operatorsDelayLevels, needs: delayLevels, flags: shortLevels},
	{name: "timers", play: timers},
	{name: "forty days is the limit", play: fortyDaysIsTheLimit},
	{name: "recall", play: recall, needs: recalls},
	{name: "find a pending timer", play: findPendingTimer, needs: messageQueries},

	{name: "retries end in the dead letters", play: retriesEndInDeadLetters, flags: shortLevels},
	{name: "orderly listener gives up", play: orderlyListenerGivesUp},
	{name: "commands replay dead letters", play: deadLettersAreReplayed, flags: shortLevels},
	{name: "commands copy a compressed message", play: commandsCopyACompressedMessage},
	{name: "group's retry limit", play: groupsRetryLimit, needs: groupAdmin, flags: shortLevels},
	{name: "group's retry schedule", play: groupsRetrySchedule, needs: retrySchedules},

	{name: "transactions commit and roll back", play: transactionsCommitAndRollBack},
	{name: "check-back commits", play: checkBackCommits},
	{name: "check-back rolls back", play: checkBackRollsBack},
	{name: "timed transaction", play: timedTransaction, needs: timedTransactions},

	{name: "SQL filter", play: sqlFilterOnPush},
	{name: "SQL filter on a lite pull", play: sqlFilterOnLitePull, needs: litePullSubscriptions},
	{name: "SQL syntax error", play: sqlSyntaxError, needs: checksFilters},
	{name: "request and reply", play: requestAndReply, needs: requests},

	{name: "one consumer on two topics", play: oneConsumerOnTwoTopics},
	{name: "orders arrive in order", play: ordersArriveInOrder},
	{name: "orders arrive in order despite suspensions", play: ordersArriveInOrderDespiteSuspensions},
	{name: "orderly consumer hands over its queues", play: orderlyConsumerHandsOver},
	{name: "clustered consumers share", play: clusteredConsumersShare},
	{name: "orderly consumers scale out", play: orderlyConsumersScaleOut},
	{name: "members with different topics", play: membersWithDifferentTopics, flags: shortLevels},
	{name: "members with different tags", play: membersWithDifferentTags, flags: shortLevels},
	{name: "orderly members with different tags", play: orderlyMembersWithDifferentTags, needs: instanceNames},
	{name: "twins share", play: twinsShare, needs: instanceNames, alone: true},
	{name: "pause and resume", play: pauseAndResume},
	{name: "broadcast consumers get all", play: broadcastConsumersGetAll},
	{name: "tag filter", play: tagFilter},
	{name: "tags with equal hashes", play: tagsWithEqualHashes},

	{name: "start from last on a young topic", play: startFromLastOnYoungTopic},
	{name: "start from first", play: startFromFirst, needs: startPositions},
	{name: "start from a time", play: startFromTime, needs: startPositions},
	{name: "consumer starts before its topic", play: consumerStartsBeforeItsTopic, alone: true},

	{name: "pull", play: pull, needs: pullConsumer},
	{name: "pull filters by exact tag", play: pullFiltersByExactTag, needs: pullConsumer},
	{name: "lite pull subscribes", play: litePullSubscribes, needs: litePullSubscriptions},
	{name: "lite pull commits", play: litePullCommits},
	{name: "lite pull seeks", play: litePullSeeks},
	{name: "search by time", play: searchByTime},

	{name: "manage topics", play: manageTopics, needs: topicAdmin},
	{name: "list groups", play: listGroups, needs: topicAdmin},
	{name: "manage groups", play: manageGroups, needs: groupAdmin},
	{name: "find messages", play: findMessages, needs: messageQueries},
	{name: "no auto-create", play: noAutoCreate, flags: []string{"--no-auto-create"}},

	{name: "port mapping", play: portMapping},
	{name: "VIP channel", play: sendsUseVIPChannel, needs: vipChannel},
	{name: "binary headers", play: headersAreBinary, needs: binaryHeaders, alone: true},
}
