package log

// AssumeUnreadFlood makes the next large entries bypass the page cache.
func (l *Log) AssumeUnreadFlood() {
	l.unread.Store(longUnread)
	l.usualSync.Store(8 * largeSync)
}
