package remoting

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const maxAcksInBatch = 4096

// sealOf returns 0, which no receipt has, unless text is a propertyReceipt.
func sealOf(text string) int32 {
	const fields, atSeal = 8, 3
	parts := strings.SplitN(text, " ", fields+1)
	if len(parts) != fields {
		return 0
	}
	seal, err := strconv.ParseInt(parts[atSeal], 10, 32)
	if err != nil {
		return 0
	}
	return int32(seal)
}

func (s *session) claim(args *wire.Args) dispatch.Claim {
	return dispatch.Claim{
		Group: args.Text("consumerGroup"), Topic: args.Text("topic"), ClientID: s.popClient(), Classic: true,
		Receipt: pop.Receipt{Queue: args.Int32("queueId"), Offset: args.Int64("offset"), Seal: sealOf(args.Text("extraInfo"))},
	}
}

func (s *session) answerClaim(request *wire.Frame, outcome dispatch.Settled, fields func(*wire.Encoder)) error {
	answer := transport.Answer{Fields: fields}
	// A receipt that an earlier leader has taken looks stale, and the client must not be told that it failed.
	if errors.Is(outcome.Err, pop.ErrReceipt) && s.conn.MayRefuse(request.Header) {
		answer.Code, answer.Remark = wire.ReceiptRefused, outcome.Err.Error()
	} else if outcome.Err != nil {
		return outcome.Err
	}
	s.answerAfter(outcome.Commit, request, answer)
	return nil
}

func (s *session) ack(request *wire.Frame) error {
	args := request.Args()
	claim := s.claim(&args)
	if err := args.Err(); err != nil {
		return err
	}
	return s.answerClaim(request, s.broker.Dispatcher().Ack(claim), nil)
}

func (s *session) changeInvisible(request *wire.Frame) error {
	args := request.Args()
	claim, invisible := s.claim(&args), args.Int64("invisibleTime")
	if err := args.Err(); err != nil {
		return err
	}
	now, outcome := s.broker.Now(), s.broker.Dispatcher().ChangeInvisible(claim, clampedMilliseconds(invisible))
	return s.answerClaim(request, outcome, func(e *wire.Encoder) { addTerms(e, now, invisible, outcome.Receipt.Seal) })
}

type ackBatch struct {
	Acks []struct {
		Group string `json:"c"`
		Topic string `json:"t"`
		Queue int32  `json:"q"`
		Seal  int32  `json:"rq"`
		First int64  `json:"so"`
		// Offsets has a bit for each from First on, the lowest first.
		Offsets []byte `json:"b"`
	} `json:"acks"`
}

func (s *session) admitAckBatch(_ *wire.Frame, body ackBatch) error {
	needs, count := []auth.Need{auth.AnyAccount}, 0
	for _, a := range body.Acks {
		needs = append(needs, auth.OnGroup(auth.Subscribe, a.Group), auth.OnTopic(auth.Subscribe, a.Topic))
		for _, eight := range a.Offsets {
			count += bits.OnesCount8(eight)
		}
	}
	if max(count, len(body.Acks)) > maxAcksInBatch {
		return fmt.Errorf("%w: a batch acknowledges %d messages at most; split it", broker.ErrInvalid, maxAcksInBatch)
	}
	return s.allow(needs...)
}

// ackBatch uses each receipt that is good, and reports the first that is not.
func (s *session) ackBatch(request *wire.Frame, body ackBatch) error {
	var all dispatch.Settled
	claim := dispatch.Claim{ClientID: s.popClient(), Classic: true}
	for _, a := range body.Acks {
		claim.Group, claim.Topic = a.Group, a.Topic
		for i, eight := range a.Offsets {
			for ; eight != 0; eight &= eight - 1 {
				claim.Receipt = pop.Receipt{Queue: a.Queue, Offset: a.First + int64(8*i+bits.TrailingZeros8(eight)), Seal: a.Seal}
				outcome := s.broker.Dispatcher().Ack(claim)
				if all.Commit != nil && outcome.Commit != all.Commit {
					// A later entry vouches for an earlier one only under the same leader.
					all.Err = cmp.Or(all.Err, all.Wait())
				}
				all.Commit, all.Err = outcome.Commit, cmp.Or(all.Err, outcome.Err)
			}
		}
	}
	return s.answerClaim(request, all, nil)
}
