package grpcapi

import (
	"strings"

	"google.golang.org/grpc"
	grpccodes "google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// methods are all that is served. None can be made without a need.
var methods = map[string]method{
	"QueryRoute":              oneRequest(onTopic[*pb.QueryRouteRequest](auth.See), (*call).queryRoute),
	"Telemetry":               {clientStreams: true, handle: (*call).telemetry}, // Each of its settings passes maySet.
	"Heartbeat":               oneRequest(mayBeMember[*pb.HeartbeatRequest], (*call).heartbeat),
	"NotifyClientTermination": oneRequest(mayBeMember[*pb.NotifyClientTerminationRequest], (*call).terminate),

	"SendMessage":    oneRequest(maySend, (*call).send),
	"EndTransaction": oneRequest(onTopic[*pb.EndTransactionRequest](auth.Publish), (*call).endTransaction),
	"RecallMessage":  oneRequest(onTopic[*pb.RecallMessageRequest](auth.Publish), (*call).recall),

	"QueryAssignment":                 oneRequest(mayConsume[*pb.QueryAssignmentRequest], (*call).queryAssignment),
	"ReceiveMessage":                  oneRequest(mayReceive, (*call).receive),
	"AckMessage":                      oneRequest(mayConsume[*pb.AckMessageRequest], (*call).ack),
	"ChangeInvisibleDuration":         oneRequest(mayConsume[*pb.ChangeInvisibleDurationRequest], (*call).changeInvisible),
	"ForwardMessageToDeadLetterQueue": oneRequest(mayConsume[*pb.ForwardMessageToDeadLetterQueueRequest], (*call).deadLetter),
}

type method struct {
	clientStreams bool
	handle        func(*call) error
}

// oneRequest makes a method whose handler sends its own replies, unless it returns an error.
func oneRequest[R any, P interface {
	*R
	proto.Message
}](need, handle func(*call, P) error) method {
	return method{handle: func(c *call) error {
		r := P(new(R))
		return c.answer(r, func() error { return need(c, r) }, func() error { return handle(c, r) })
	}}
}

// service declares each method as a stream, which is the same on the wire. gRPC
// would read a unary call's request before we could look at its caller.
func (s *server) service() *grpc.ServiceDesc {
	service := &grpc.ServiceDesc{ServiceName: pb.ServiceName}
	for name, m := range methods {
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: name, ClientStreams: m.clientStreams, ServerStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return s.serve(stream, m.handle) },
		})
	}
	return service
}

// unsupported has gRPC's own status for other services, whose replies we cannot write.
func (s *server) unsupported(_ any, stream grpc.ServerStream) error {
	path, _ := grpc.MethodFromServerStream(stream)
	name, isOurs := strings.CutPrefix(path, pb.Path(""))
	if !isOurs {
		return grpcstatus.Errorf(grpccodes.Unimplemented, "%.100q is not supported; this port serves %s", path, pb.ServiceName)
	}
	return s.serve(stream, func(c *call) error {
		return c.fail(refuse(pb.Code_UNSUPPORTED, "%.100q is not supported; use a producer, a simple consumer or a push consumer", name))
	})
}
