package kafka

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxDecoded bounds a request that kmsg decodes, which can take fifty times its size in memory.
	maxDecoded = 1 << 20
	// maxNamed bounds the topics that a request describes or changes.
	maxNamed = 1 << 15
)

// api is one kind of request.
type api struct {
	// Both ends of the range are advertised and served.
	oldest, newest int16
	flexibleFrom   int16
	maxSize        int
	// beforeAdmission is for the requests by which a client comes to show an account.
	beforeAdmission bool
	// handle returns an error only to have the connection closed.
	handle func(s *session, body []byte) error
}

// apis are all that is served. Transactions, the newer group protocols and telemetry
// are left out, which is how a client learns that it must do without them.
var apis map[kmsg.Key]api

func init() {
	apis = map[kmsg.Key]api{
		kmsg.ApiVersions:      serve(0, 4, (*session).versions).forStrangers(),
		kmsg.SASLHandshake:    serve(0, 1, (*session).handshake).forStrangers(),
		kmsg.SASLAuthenticate: serve(0, 2, (*session).authenticate).forStrangers(),

		kmsg.Metadata:        serve(0, 12, (*session).metadata),
		kmsg.DescribeCluster: serve(0, 1, (*session).describeCluster),
		kmsg.FindCoordinator: serve(0, 4, (*session).findCoordinator),

		kmsg.Produce:              produceAPI,
		kmsg.InitProducerID:       serve(0, 4, (*session).initProducer),
		kmsg.Fetch:                serve(4, 12, (*session).fetch),
		kmsg.ListOffsets:          serve(1, 7, (*session).listOffsets),
		kmsg.OffsetForLeaderEpoch: serve(2, 4, (*session).endOfEpoch),
		kmsg.DeleteRecords:        serve(0, 2, (*session).deleteRecords),

		kmsg.CreateTopics:            serve(0, 7, (*session).createTopics),
		kmsg.DeleteTopics:            serve(0, 6, (*session).deleteTopics),
		kmsg.CreatePartitions:        serve(0, 3, (*session).createPartitions),
		kmsg.DescribeConfigs:         serve(0, 4, (*session).describeConfigs),
		kmsg.IncrementalAlterConfigs: serve(0, 1, (*session).alterConfigs),

		kmsg.JoinGroup:  serve(0, 9, (*session).joinGroup),
		kmsg.SyncGroup:  serve(0, 5, (*session).syncGroup),
		kmsg.Heartbeat:  serve(0, 4, (*session).heartbeat),
		kmsg.LeaveGroup: serve(0, 5, (*session).leaveGroup),

		kmsg.OffsetCommit: serve(2, 8, (*session).commitOffsets),
		kmsg.OffsetFetch:  serve(1, 8, (*session).fetchOffsets),
		kmsg.OffsetDelete: serve(0, 0, (*session).deleteOffsets),

		kmsg.DescribeGroups: serve(0, 5, (*session).describeGroups),
		kmsg.ListGroups:     serve(0, 5, (*session).listGroups),
		kmsg.DeleteGroups:   serve(0, 2, (*session).deleteGroups),
	}
}

// serve returns the api of a handler, which must reply or park. The request's byte
// slices lie in the connection's buffer, so it must copy those that it keeps.
func serve[R any, P interface {
	*R
	kmsg.Request
}](oldest, newest int16, handle func(*session, P)) api {
	a := api{oldest: oldest, newest: newest, flexibleFrom: math.MaxInt16, maxSize: maxDecoded}
	for probe, version := P(new(R)), newest; version >= 0; version-- {
		if probe.SetVersion(version); probe.IsFlexible() {
			a.flexibleFrom = version
		}
	}
	a.handle = func(s *session, body []byte) error {
		if len(body) > maxStrangerRequest {
			s.conn.AwaitRoom() // Its reply may be large, and until then it waits where its bytes are counted.
		}
		request := P(new(R))
		request.SetVersion(s.request.version)
		if err := request.ReadFrom(body); err != nil {
			return malformed("version %d of %s: %v", s.request.version, s.request.key.Name(), err)
		}
		handle(s, request)
		return s.refusal
	}
	return a
}

// upTo sets another limit on the request's size.
func (a api) upTo(size int) api {
	a.maxSize = size
	return a
}

func (a api) forStrangers() api {
	a.beforeAdmission = true
	return a.upTo(maxStrangerRequest)
}

func (a api) advertised(key kmsg.Key) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: a.oldest, MaxVersion: a.newest}
}

func (s *session) versions(request *kmsg.ApiVersionsRequest) {
	s.isJava = request.ClientSoftwareName == "apache-kafka-java"
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		response.ApiKeys = append(response.ApiKeys, apis[key].advertised(key))
	}
	s.reply(response)
}

// refuseVersions tells a newer client, in the oldest form, how to ask again.
func (s *session) refuseVersions(own api) {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode, response.ApiKeys = unsupportedVersion, append(response.ApiKeys, own.advertised(kmsg.ApiVersions))
	s.request.version = 0
	s.reply(response)
}
