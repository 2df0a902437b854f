// Package broker is what Apogee does, whichever protocol asks: it validates
// requests, decides their outcome and writes that into the store's draft.
//
// A method that changes something returns its result at once, with a Commit. The
// caller may tell its client only after the commit has succeeded. If the method
// returns an error, nothing that the request asked for has happened.
//
// A file's name starts with its subject:
//
//	send, produce   a send is checked (send.go), told from a retry (send_once.go) and from
//	                a repeat of its business key (send_keys.go); produce takes Kafka's batches
//	append          puts any message into a queue or on hold
//	pull, fetch     reading by offset, for classic and for Kafka's clients
//	pop             what package dispatch needs, which hands out single messages
//	find, browse    reading by position, key and time
//	group           settings, members, offsets, locks and resets
//	lag             how far groups are behind
//	held            timers and transactions, and the walk that ends holds as they fall due
//	retry           failed messages, dead letters and their way back
//	topic           shapes, settings and resizing
//	retention       deleting old segments
//	access          rights by position, and accounts' shares of topics and groups
//	chores          all that a leader does with time
package broker
