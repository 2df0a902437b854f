package transport

import "time"

// Replies that clients have not taken are counted, and large ones wait while there are many.
const (
	maxOutput  = 32 << 20
	tinyReply  = 4 << 10
	largeReply = 512 << 10
	// ownOutput is what an account may leave untaken, whatever the others have left.
	ownOutput = 1 << 20
)

// owe needs c.mu.
func (c *Conn) owe(bytes int) {
	c.owed += bytes
	c.server.output.Add(int64(bytes))
	if own := c.party.Load(); own.account != "" {
		own.output.Add(int64(bytes))
	}
}

// Congested reports whether the client has stopped taking what it is sent.
func (c *Conn) Congested() bool { return c.backlog.Load() >= maxBacklog }

// HasRoom reports whether the server can take on a reply of this size. The smaller
// it is, the more slow readers it takes to hold it up.
func (c *Conn) HasRoom(size int) bool {
	untaken := c.server.output.Load()
	if size <= tinyReply || untaken <= maxOutput || size <= largeReply && untaken <= 2*maxOutput {
		return true
	}
	own := c.party.Load()
	return own.account != "" && own.output.Load() <= ownOutput && untaken <= 4*maxOutput
}

// AwaitRoom is for Session.Handle, before it makes a rare reply that may be large.
func (c *Conn) AwaitRoom() {
	for !c.HasRoom(largeReply) && !c.isClosed() {
		c.settle()
		time.Sleep(roomPoll)
	}
}

// AwaitTaker is for a goroutine that passes on replies made elsewhere. It waits until
// the client and the server can take one of this size, or the connection is closed.
func (c *Conn) AwaitTaker(size int) {
	if c.Congested() {
		c.waitUntil(func() bool { return !c.Congested() })
	}
	for !c.HasRoom(size) && !c.isClosed() {
		time.Sleep(roomPoll)
	}
}
