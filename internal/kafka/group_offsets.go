package kafka

import (
	"cmp"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/coordinator"
)

// maxMetadataFetched bounds an answer, whose request can name one partition many times over.
const maxMetadataFetched = 16 << 20

// byTopic yields each run of offsets that have the same topic.
func byTopic(offsets []coordinator.Offset) iter.Seq2[string, []coordinator.Offset] {
	return func(yield func(string, []coordinator.Offset) bool) {
		for len(offsets) > 0 {
			size := slices.IndexFunc(offsets, func(o coordinator.Offset) bool { return o.Topic != offsets[0].Topic })
			if size < 0 {
				size = len(offsets)
			}
			if !yield(offsets[0].Topic, offsets[:size]) {
				return
			}
			offsets = offsets[size:]
		}
	}
}

// allowTopics gives its refusal to each offset in a topic on which the caller lacks a right.
func (s *session) allowTopics(action auth.Action, offsets []coordinator.Offset) {
	for topic, run := range byTopic(offsets) {
		err := s.allow(auth.OnTopic(action, topic))
		for i := range run {
			run[i].Err = err
		}
	}
}

func (s *session) offsetCode(o coordinator.Offset) int16 { return s.code(o.Err, ofOffsets, ofTopics) }

func (s *session) commitOffsets(request *kmsg.OffsetCommitRequest) {
	var offsets []coordinator.Offset
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, coordinator.Offset{Topic: t.Topic, Queue: p.Partition, Offset: p.Offset, Metadata: textOf(p.Metadata)})
		}
	}
	by := coordinator.Committer{Identity: identityOf(request.MemberID, request.InstanceID), Client: s.client(), Generation: request.Generation}
	whole := s.groupCode(s.inGroup(auth.Subscribe, request.Group, func(c *coordinator.Coordinator) (*broker.Commit, error) {
		s.allowTopics(auth.Subscribe, offsets)
		return c.Commit(request.Group, by, offsets)
	}))
	response := kmsg.NewPtrOffsetCommitResponse()
	for topic, run := range byTopic(offsets) {
		t := kmsg.OffsetCommitResponseTopic{Topic: topic}
		for _, o := range run {
			t.Partitions = append(t.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: o.Queue, ErrorCode: cmp.Or(whole, s.offsetCode(o))})
		}
		response.Topics = append(response.Topics, t)
	}
	s.reply(response)
}

func (s *session) fetchOffsets(request *kmsg.OffsetFetchRequest) {
	response, room := kmsg.NewPtrOffsetFetchResponse(), maxMetadataFetched
	if request.Version < 8 {
		s.fetchOffsetsOfOne(request, response, &room)
	}
	// The request can name a group many times over, and each answer may be large.
	answered := map[string]bool{}
	for _, g := range request.Groups {
		if !answered[g.Group] {
			answered[g.Group], response.Groups = true, append(response.Groups, s.offsetsOf(g, &room))
		}
	}
	s.reply(response)
}

// fetchOffsetsOfOne serves the form that has room for one group.
func (s *session) fetchOffsetsOfOne(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse, room *int) {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil || request.Version < 2 {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range request.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	answer := s.offsetsOf(asked, room)
	response.ErrorCode = answer.ErrorCode
	for _, t := range answer.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, topic)
	}
}

// offsetsOf takes null topics for all that the caller may see.
func (s *session) offsetsOf(asked kmsg.OffsetFetchRequestGroup, room *int) kmsg.OffsetFetchResponseGroup {
	var offsets []coordinator.Offset
	for _, t := range asked.Topics {
		for _, partition := range t.Partitions {
			offsets = append(offsets, coordinator.Offset{Topic: t.Topic, Queue: partition})
		}
	}
	answer := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
	answer.ErrorCode = s.groupCode(s.inGroup(auth.See, asked.Group, func(c *coordinator.Coordinator) (_ *broker.Commit, err error) {
		if s.allowTopics(auth.See, offsets); asked.Topics == nil {
			if offsets, err = c.Queues(asked.Group); err != nil {
				return nil, err
			}
			offsets = slices.DeleteFunc(offsets, func(o coordinator.Offset) bool { return !s.sees(auth.OnTopic(auth.See, o.Topic)) })
		}
		return c.Committed(asked.Group, offsets, room)
	}))
	if answer.ErrorCode != 0 && s.request.version >= 2 {
		return answer // Only the first version tells it for each partition.
	}
	for topic, run := range byTopic(offsets) {
		t := kmsg.OffsetFetchResponseGroupTopic{Topic: topic}
		for _, o := range run {
			p := kmsg.NewOffsetFetchResponseGroupTopicPartition()
			p.Partition, p.Offset, p.Metadata = o.Queue, o.Offset, &o.Metadata
			if p.ErrorCode = cmp.Or(answer.ErrorCode, s.offsetCode(o)); p.ErrorCode != 0 {
				p.Offset = coordinator.NoOffset
			}
			t.Partitions = append(t.Partitions, p)
		}
		answer.Topics = append(answer.Topics, t)
	}
	return answer
}

func (s *session) deleteOffsets(request *kmsg.OffsetDeleteRequest) {
	var offsets []coordinator.Offset
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, coordinator.Offset{Topic: t.Topic, Queue: p.Partition})
		}
	}
	response := kmsg.NewPtrOffsetDeleteResponse()
	response.ErrorCode = s.groupCode(s.inGroup(auth.Administer, request.Group, func(c *coordinator.Coordinator) (*broker.Commit, error) {
		if err := s.checkGroupExists(request.Group); err != nil {
			return nil, err
		}
		s.allowTopics(auth.Subscribe|auth.Administer, offsets)
		return c.DeleteOffsets(request.Group, offsets)
	}))
	if response.ErrorCode == 0 {
		deleted := 0
		for topic, run := range byTopic(offsets) {
			t := kmsg.OffsetDeleteResponseTopic{Topic: topic}
			for _, o := range run {
				if o.Err == nil {
					deleted++
				}
				t.Partitions = append(t.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: o.Queue, ErrorCode: s.offsetCode(o)})
			}
			response.Topics = append(response.Topics, t)
		}
		s.audit("deleted %d offsets of group %s", deleted, request.Group)
	}
	s.reply(response)
}
