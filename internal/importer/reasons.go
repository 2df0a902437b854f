package importer

import (
	"regexp"
	"strings"
)

// reasons say why a key of broker.conf is not carried over. The first that matches counts.
var reasons = []struct {
	keys   *regexp.Regexp
	reason string
}{
	{keys(`storePath.*|.*Dir|.*Path|rocketmqHome|abortFile|storeCheckpoint`), "Apogee cannot read RocketMQ's files; it keeps its own in data-dir"},
	{keys(`.*(thread|QueueCapacity|WaitTimeMills|FastFailure|Semaphore|Epoll|Socket|PageCache|ReentrantLock).*`), "Apogee has no thread pools or buffers to tune"},
	{keys(`.*flush.*|commitInterval.*|commitCommitLog.*|transientStore.*`), "Apogee syncs every message before it answers"},
	{keys(`.*map+edFile.*|.*index.*|maxHashSlotNum|.*rocksdb.*|storeType`), "Apogee sizes its files itself, and always indexes keys"},
	{keys(`deleteWhen|.*clean.*|delete.*Interval`), "Apogee deletes messages as they expire"},
	{keys(`disk.*Ratio`), "Apogee refuses sends before the disk is full; set max-size to delete the oldest messages instead"},
	{keys(`brokerId|brokerRole|brokerIP2|ha[A-Z].*|dLeger.*|.*controller.*|.*replicas|.*slave.*`), "members are told apart and chosen by their group; see docs/cluster.md"},
	{keys(`maxMessageSize`), "a body has up to 4 MiB"},
	{keys(`defaultTopicQueueNums`), "a topic that is made on first use has 4 queues; apogee topic create takes any number"},
	{keys(`.*transaction.*`), "Apogee has one schedule of check-backs; see docs/held-messages.md"},
	{keys(`timer.*|recallMessageEnable`), "timers and their recall are always on, up to 40 days ahead"},
	{keys(`.*filter.*|enableCalc.*`), "tag and SQL filters are always on"},
	{keys(`.*trace.*`), "tracing is always on, and any topic may hold clients' traces"},
	{keys(`longPollingEnable|shortPollingTimeMills`), "long polling is always on"},
	{keys(`.*authenticat.*|.*authoriz.*|migrateAuth.*`), "ACL 2.0 keeps its users in RocketMQ's store; make them again with apogee account, or mqadmin createUser and createAcl"},
	{keys(`.*(tls|ssl).*`), "TLS has settings of its own; see docs/tls.md"},
	{keys(`metrics.*`), "metrics are always at /metrics on the HTTP port"},
	{keys(`.*namesrv.*|.*NameServer.*`), "Apogee registers with the addresses in nameservers, and at every change"},
	{keys(`.*`), "Apogee has no such setting"},
}

func keys(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?i:` + pattern + `)$`) }

// legalKey tells the name of a setting from a piece of a broken line, which may be a secret.
var legalKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,79}$`)

// explain never shows a value: some keys hold passwords.
func (c *brokerConf) explain(key string) {
	if value, _ := c.Get(key); strings.TrimSpace(value) == "" || !legalKey.MatchString(key) {
		c.out.leave(c.file, "a line", "it is not a key with a value")
		return
	}
	for _, known := range conversions {
		if strings.EqualFold(key, known.key) {
			c.out.leave(c.file, key, "RocketMQ ignores it too, and knows it as "+known.key)
			return
		}
	}
	for _, r := range reasons {
		if r.keys.MatchString(key) {
			c.out.leave(c.file, key, r.reason)
			return
		}
	}
}
