package broker

import "fmt"

// ResetWish says where a group should go in a topic.
type ResetWish struct {
	// Queue is -1 for all.
	Queue int32
	// Offset is -1 for the first message that was stored at or after Time.
	Offset, Time int64
}

// Move is one queue's part in a reset.
type Move struct {
	Queue    int32
	From, To int64
}

// PlanReset returns the moves that would fulfil a wish.
func (b *Broker) PlanReset(name, topicName string, wish ResetWish) (moves []Move, err error) {
	topic, err := b.Topic(topicName)
	if err != nil {
		return nil, err
	}
	lags, err := b.LagIn(name, topicName)
	if err != nil {
		return nil, err
	}
	for _, lag := range lags {
		if wish.Queue >= 0 && lag.Queue != wish.Queue || lag.Queue >= topic.ReadQueues {
			continue
		}
		move := Move{lag.Queue, lag.Place(), wish.Offset}
		if wish.Offset < 0 {
			move.To, err = b.OffsetAt(topicName, lag.Queue, wish.Time)
		} else if wish.Offset < lag.Min || wish.Offset > lag.Max {
			err = fmt.Errorf("%w: offset %d lies outside queue %d, which goes from %d to %d", ErrInvalid, wish.Offset, lag.Queue, lag.Min, lag.Max)
		}
		if err != nil {
			return nil, err
		}
		moves = append(moves, move)
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("%w: topic %s has %d queues to read, numbered from 0", ErrNoQueue, topicName, topic.ReadQueues)
	}
	return moves, nil
}
