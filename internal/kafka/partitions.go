package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// What ListOffsets takes in place of a time.
const latest, earliest, largestTimestamp = -1, -2, -3

// confirmLead holds the reply back until this member is known to lead, since
// the end of a partition that a deposed one tells may be old.
func (s *session) confirmLead() error {
	if err := s.checkLeads(); err != nil {
		return err
	}
	commit, err := s.broker.Confirm()
	s.await(commit)
	return err
}

func (s *session) mayAskLeader(elsewhere error, action auth.Action, topic string) error {
	if elsewhere != nil {
		return elsewhere
	}
	return s.allowByPartition(auth.OnTopic(action, topic))
}

func (s *session) listOffsets(request *kmsg.ListOffsetsRequest) {
	response, elsewhere, asked := kmsg.NewPtrListOffsetsResponse(), s.confirmLead(), map[broker.QueueName]bool{}
	for _, topic := range request.Topics {
		results, refusal := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}, s.mayAskLeader(elsewhere, auth.See, topic.Topic)
		for _, wish := range topic.Partitions {
			result, err := kmsg.NewListOffsetsResponseTopicPartition(), refusal
			name := broker.QueueName{Topic: topic.Topic, Queue: wish.Partition}
			if err == nil && asked[name] {
				err = coded{invalidRequest, errors.New("the partition is named twice")}
			}
			if err == nil {
				asked[name] = true
				result.Offset, result.Timestamp, err = s.findOffset(name, wish.Timestamp)
			}
			if result.Partition = wish.Partition; err != nil {
				result.ErrorCode, result.Offset, result.Timestamp = s.code(err, ofFetches, ofTopics), -1, -1
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	s.reply(response)
}

func (s *session) findOffset(q broker.QueueName, time int64) (offset, timestamp int64, err error) {
	switch {
	case time == latest:
		_, offset, err = s.broker.Bounds(q.Topic, q.Queue)
	case time == earliest:
		offset, _, err = s.broker.Bounds(q.Topic, q.Queue)
	case time == largestTimestamp:
		return s.broker.OffsetByTimestamp(q.Topic, q.Queue, broker.LargestTimestamp)
	case time >= 0:
		return s.broker.OffsetByTimestamp(q.Topic, q.Queue, time)
	default:
		err = coded{unsupportedVersion, fmt.Errorf("%d is no time", time)}
	}
	return offset, -1, err
}

// endOfEpoch is asked by a client that has brought a leader epoch along. Every epoch reaches to the end.
func (s *session) endOfEpoch(request *kmsg.OffsetForLeaderEpochRequest) {
	response, elsewhere := kmsg.NewPtrOffsetForLeaderEpochResponse(), s.confirmLead()
	for _, topic := range request.Topics {
		results, refusal := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}, s.mayAskLeader(elsewhere, auth.See, topic.Topic)
		for _, wish := range topic.Partitions {
			result, err := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: wish.Partition, LeaderEpoch: wish.LeaderEpoch}, refusal
			if err == nil {
				_, result.EndOffset, err = s.broker.Bounds(topic.Topic, wish.Partition)
			}
			if err != nil {
				result.ErrorCode, result.LeaderEpoch, result.EndOffset = s.code(err, ofFetches, ofTopics), noEpoch, -1
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	s.reply(response)
}

// deleteRecords succeeds only for records that are gone already. All topics share one log, which only retention trims.
func (s *session) deleteRecords(request *kmsg.DeleteRecordsRequest) {
	response, elsewhere := kmsg.NewPtrDeleteRecordsResponse(), s.confirmLead()
	for _, topic := range request.Topics {
		results, refusal := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}, s.mayAskLeader(elsewhere, auth.Administer, topic.Topic)
		for _, wish := range topic.Partitions {
			result, err := kmsg.DeleteRecordsResponseTopicPartition{Partition: wish.Partition}, refusal
			if err == nil {
				result.LowWatermark, err = s.checkDeleted(topic.Topic, wish.Partition, wish.Offset)
			}
			if err != nil {
				result.ErrorCode, result.LowWatermark = s.code(err, ofFetches, ofTopics), -1
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	s.reply(response)
}

func (s *session) checkDeleted(topic string, partition int32, before int64) (first int64, err error) {
	first, end, err := s.broker.Bounds(topic, partition)
	if before == latest {
		before = end
	}
	switch {
	case err != nil:
	case before < 0 || before > end:
		err = broker.ErrOutOfRange
	case before > first:
		err = coded{policyViolation, errors.New("records go only by retention, or with their topic")}
	}
	return first, err
}
