package transport

import "time"

const (
	beatLength = 500 * time.Millisecond

	// IdleLimit is RocketMQ's. Clients speak at least every 30 s.
	IdleLimit = 120 * time.Second
	// A connection stalls when it moves less than progressStep bytes of a frame that
	// it has begun to send, or of replies that are ready.
	stallLimit   = 30 * time.Second
	progressStep = 64 << 10
	// tightStallLimit applies when stalled connections hold memory that others need.
	tightStallLimit = 1500 * time.Millisecond
)

// watch closes idle and stalled connections, and takes buffers back from quiet ones.
func (s *Server) watch() {
	ticker := time.NewTicker(beatLength)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopped:
			return
		case <-ticker.C:
		}
		now := s.beat.Add(1)
		since := func(beat int64) time.Duration {
			if beat == 0 {
				return 0
			}
			return time.Duration(now-beat) * beatLength
		}
		limit := func(tight bool) time.Duration {
			if tight {
				return tightStallLimit
			}
			return stallLimit
		}
		input, outputTight := s.input.used.Load(), s.output.Load() > maxOutput*3/4
		s.eachConn(func(c *Conn) {
			borrowed, inputTight := c.borrowed.Load(), input > maxInput*3/4 || input > maxInput*3/8 && c.isStranger()
			switch {
			case since(c.sendingSince.Load()) >= limit(inputTight && borrowed):
				c.drop("stalled", "it stopped in the middle of a frame")
			case since(c.writingSince.Load()) >= limit(outputTight || inputTight && borrowed):
				c.drop("stalled", "it does not read its replies")
			case since(max(c.lastRead.Load(), c.lastWrite.Load())) > c.idleLimit():
				c.Close()
			case borrowed && since(c.lastRead.Load()) > beatLength:
				c.interruptRead()
			}
		})
	}
}
