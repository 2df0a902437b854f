package kafka

import (
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/rebalance"
)

const (
	// deadState is how a group that does not exist is described.
	deadState   = "Dead"
	classicType = "classic"
)

// checkGroupExists leaves it to the leader to say that one does not.
func (s *session) checkGroupExists(name string) error {
	if err := s.checkLeads(); err != nil {
		return err
	}
	_, err := s.broker.Group(name)
	return err
}

// listGroups has RocketMQ's groups too, as ones without members, so that Kafka's tools can show their lag.
func (s *session) listGroups(request *kmsg.ListGroupsRequest) {
	response := kmsg.NewPtrListGroupsResponse()
	defer s.reply(response)
	if leaderOf(s.group.View()) == nil {
		response.ErrorCode = coordinatorNotAvailable
	}
	// Clients ask every member of the cluster, and add up the answers.
	if s.checkLeads() != nil || !lets(request.TypesFilter)(classicType) {
		return
	}
	wanted := lets(request.StatesFilter)
	for _, g := range s.broker.Groups() {
		if !s.sees(auth.OnGroup(auth.See, g.Name)) {
			continue
		}
		header, err := s.broker.Coordinator().Header(g.Name)
		if err != nil {
			response.ErrorCode, response.Groups = s.groupCode(err), nil
			return
		}
		if wanted(string(header.State)) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.Name, ProtocolType: header.ProtocolType, GroupState: string(header.State), GroupType: classicType,
			})
		}
	}
}

// lets returns the test of a filter, which ignores case and lets all through if it is empty.
func lets(filter []string) func(string) bool {
	named := map[string]bool{}
	for _, name := range filter {
		named[strings.ToLower(name)] = true
	}
	return func(name string) bool { return len(named) == 0 || named[strings.ToLower(name)] }
}

func (s *session) describeGroups(request *kmsg.DescribeGroupsRequest) {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for name := range distinct(request.Groups) {
		g := kmsg.NewDescribeGroupsResponseGroup()
		g.Group = name
		g.ErrorCode = s.groupCode(s.inGroup(auth.See, name, func(c *coordinator.Coordinator) (*broker.Commit, error) {
			if err := s.checkGroupExists(name); errors.Is(err, broker.ErrNoGroup) {
				g.State = deadState
				return s.broker.Confirm()
			} else if err != nil {
				return nil, err
			}
			report, err := c.Report(name)
			if err != nil {
				return nil, err
			}
			s.describeMembers(&g, &report)
			return s.broker.Confirm()
		}))
		response.Groups = append(response.Groups, g)
	}
	s.reply(response)
}

func (s *session) describeMembers(g *kmsg.DescribeGroupsResponseGroup, report *coordinator.Report) {
	isStable := report.State == rebalance.Stable
	if g.State, g.ProtocolType = string(report.State), report.ProtocolType; isStable {
		g.Protocol = report.Protocol
	}
	hidden := func(topic string) bool { return !s.sees(auth.OnTopic(auth.See, topic)) }
	for _, m := range report.Members {
		member := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ClientID: m.ClientID, ClientHost: "/" + m.Host().String()}
		// Their bytes name topics, and cannot be shown in part.
		if isStable && !slices.ContainsFunc(report.Subscription(&m), hidden) {
			member.ProtocolMetadata, member.MemberAssignment = m.Metadata(report.Protocol), m.Assignment
		}
		g.Members = append(g.Members, member)
	}
}

func (s *session) deleteGroups(request *kmsg.DeleteGroupsRequest) {
	response := kmsg.NewPtrDeleteGroupsResponse()
	for name := range distinct(request.Groups) {
		err := s.inGroup(auth.Administer, name, func(*coordinator.Coordinator) (*broker.Commit, error) {
			if err := s.checkGroupExists(name); err != nil {
				return nil, err
			}
			return s.broker.RemoveGroup(name)
		})
		switch {
		case err == nil:
			s.audit("deleted group %s", name)
		case errors.Is(err, broker.ErrForbidden): // The broker's word for a group with members.
			err = coded{nonEmptyGroup, err}
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: s.groupCode(err)})
	}
	s.reply(response)
}
