package kafka

import (
	"errors"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// Kafka's error codes, by its own names.
const (
	unknownServerError                 int16 = -1
	offsetOutOfRange                   int16 = 1
	corruptMessage                     int16 = 2
	unknownTopicOrPartition            int16 = 3
	leaderNotAvailable                 int16 = 5
	notLeaderOrFollower                int16 = 6
	requestTimedOut                    int16 = 7
	messageTooLarge                    int16 = 10
	offsetMetadataTooLarge             int16 = 12
	coordinatorNotAvailable            int16 = 15
	notCoordinator                     int16 = 16
	invalidTopic                       int16 = 17
	notEnoughReplicas                  int16 = 19
	invalidRequiredAcks                int16 = 21
	illegalGeneration                  int16 = 22
	inconsistentGroupProtocol          int16 = 23
	invalidGroupID                     int16 = 24
	unknownMemberID                    int16 = 25
	invalidSessionTimeout              int16 = 26
	rebalanceInProgress                int16 = 27
	topicAuthorizationFailed           int16 = 29
	groupAuthorizationFailed           int16 = 30
	clusterAuthorizationFailed         int16 = 31
	unsupportedSASLMechanism           int16 = 33
	illegalSASLState                   int16 = 34
	unsupportedVersion                 int16 = 35
	topicAlreadyExists                 int16 = 36
	invalidPartitions                  int16 = 37
	invalidReplicationFactor           int16 = 38
	invalidReplicaAssignment           int16 = 39
	invalidConfig                      int16 = 40
	notController                      int16 = 41
	invalidRequest                     int16 = 42
	policyViolation                    int16 = 44
	outOfOrderSequenceNumber           int16 = 45
	invalidProducerEpoch               int16 = 47
	invalidTxnState                    int16 = 48
	transactionalIDAuthorizationFailed int16 = 53
	kafkaStorageError                  int16 = 56
	saslAuthenticationFailed           int16 = 58
	nonEmptyGroup                      int16 = 68
	groupIDNotFound                    int16 = 69
	fetchSessionIDNotFound             int16 = 70
	unsupportedCompressionType         int16 = 76
	memberIDRequired                   int16 = 79
	groupMaxSizeReached                int16 = 81
	fencedInstanceID                   int16 = 82
	groupSubscribedToTopic             int16 = 86
	invalidRecord                      int16 = 87
	unknownTopicID                     int16 = 100
	unsupportedEndpointType            int16 = 115
)

// maxExplanation keeps an error's text within the protocol's strings, whatever it quotes.
const maxExplanation = 1000

// coded is an error that knows its code.
type coded struct {
	code int16
	error
}

func (c coded) Unwrap() error { return c.error }

// kinds gives errors their codes. The first that matches counts.
type kinds []struct {
	kind error
	code int16
}

// The same refusal has another code in each family of requests, and the code steers the client.
var (
	ofTopics = kinds{
		{auth.ErrUnauthenticated, topicAuthorizationFailed},
		{auth.ErrDenied, topicAuthorizationFailed},
		{broker.ErrNoTopic, unknownTopicOrPartition},
		{broker.ErrNoQueue, unknownTopicOrPartition},
		{broker.ErrInvalid, invalidTopic},
		{broker.ErrForbidden, policyViolation},
		{broker.ErrLimit, policyViolation},
		{broker.ErrDiskFull, kafkaStorageError},
		{broker.ErrUnavailable, notLeaderOrFollower},
	}
	ofGroups = kinds{
		{auth.ErrUnauthenticated, groupAuthorizationFailed},
		{auth.ErrDenied, groupAuthorizationFailed},
		{broker.ErrForbidden, groupAuthorizationFailed},
		{broker.ErrInvalid, invalidGroupID},
		{broker.ErrUnavailable, notCoordinator},
	}
)

// code returns an error's code, and 0 for nil. An error of no kind is the broker's own failure, and is logged.
func (s *session) code(err error, families ...kinds) int16 {
	if err == nil {
		return 0
	}
	code := s.findCode(err, families)
	s.broker.Metrics().KafkaError(s.request.key.Name(), code)
	return code
}

func (s *session) findCode(err error, families []kinds) int16 {
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	}
	for _, family := range families {
		for _, k := range family {
			if errors.Is(err, k.kind) {
				return k.code
			}
		}
	}
	s.complain("a request failed", err)
	return unknownServerError
}

// explain is code, for a response that has room for a text too.
func (s *session) explain(err error, families ...kinds) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	text := err.Error()
	return s.code(err, families...), new(strings.ToValidUTF8(text[:min(len(text), maxExplanation)], "?"))
}
