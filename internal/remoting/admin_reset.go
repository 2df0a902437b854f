package remoting

import (
	"errors"
	"math"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

// resetGroup stores the offsets as RocketMQ 5 does, so that the group need not be online,
// and obeys isForce as RocketMQ 4 does.
func (s *session) resetGroup(request *wire.Frame) error {
	args := request.Args()
	group, topic := args.Text("group"), args.Text("topic")
	wish := broker.ResetWish{Queue: -1, Offset: -1, Time: args.Int64("timestamp")}
	if wish.Time == -1 {
		wish.Time = math.MaxInt64
	}
	if request.Field("queueId") != nil {
		wish.Queue = args.Int32("queueId")
	}
	if wish.Queue >= 0 && request.Field("offset") != nil {
		wish.Offset = args.Int64("offset")
	}
	// A request about one queue has no way to ask for force.
	onlyBack := !args.Bool("isForce") && wish.Queue < 0
	if err := args.Err(); err != nil {
		return err
	}
	s.search(request.Header, func() (r result) {
		var queues queueTable
		moves, err := s.planReset(group, topic, wish)
		if err != nil {
			return result{err: err}
		}
		offsets := make(map[int32]int64, len(moves))
		for _, move := range moves {
			if !onlyBack || move.To < move.From {
				offsets[move.Queue], move.From = move.To, move.To
			}
			queues.put(messageQueue{s.broker.Name(), move.Queue, topic}, move.From)
		}
		if r.Answer = bounded(queues.in(nil)); len(offsets) == 0 {
			return r
		}
		if r.commit, r.err = s.broker.ResetOffsets(group, topic, offsets, s.broker.Who(s.caller())); r.err == nil {
			s.audit(auth.Change, "reset group %s in %d queues of topic %s", group, len(offsets), topic)
		}
		return r
	})
	return nil
}

// planReset refuses an unknown group, which is most likely a misspelt one.
func (s *session) planReset(group, topic string, wish broker.ResetWish) ([]broker.Move, error) {
	if err := s.broker.AwaitCurrent(); err != nil {
		return nil, err
	}
	if _, err := s.broker.Group(group); err != nil {
		return nil, err
	}
	moves, err := s.broker.PlanReset(group, topic, wish)
	// A topic's route has the brokers that would make it on first use, and they must not fail the command.
	if start, _ := s.broker.StartOf(group, topic); errors.Is(err, broker.ErrNoTopic) && start != "" {
		return nil, nil
	}
	return moves, err
}
