package grpcapi

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	grpccodes "google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
)

const (
	// A producer that has this many questions waiting, or as many bytes, is not asked another.
	maxQuestions, maxQuestionBytes = 256, broker.MaxBodySize
	// maxCommands is how many of a client's may wait for their answers.
	maxCommands = 256
	// Node.js begins to listen for its settings only when it has the routes of all its topics.
	// So it hears them again after firstEcho, and twice as late each time up to lastEcho.
	firstEcho, lastEcho = 100 * time.Millisecond, 10 * time.Second
)

// telemetry is the stream that a client keeps open, for its settings and the broker's questions.
type telemetry struct {
	*call
	questions     chan message.Stored
	questionBytes atomic.Int64
	// commands is closed when the client has sent its last.
	commands chan *[]byte
	waiting  tab // Questions and commands.

	joined   string // The client's group.
	settings *pb.TelemetryCommand
	echo     <-chan time.Time
	echoWait time.Duration
}

func (c *call) telemetry() error {
	ctx, end, err := c.beginLong(auth.AnyAccount)
	if err != nil {
		return c.fail(err)
	}
	defer end()
	t := &telemetry{call: c, questions: make(chan message.Stored, maxQuestions), commands: make(chan *[]byte, maxCommands)}
	defer t.waiting.close()
	c.client.telemetry.Store(t)
	defer func() {
		if c.client.telemetry.CompareAndSwap(t, nil) && t.joined != "" {
			c.Broker.Dispatcher().Disconnect(t.joined, c.client.origin.ClientID)
		}
	}()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go t.listen(stop)
	for err == nil {
		select {
		case command := <-t.commands:
			err = t.obey(command)
		case half := <-t.questions:
			err = t.check(half)
		case <-t.echo:
			err = t.sendSettings(2 * t.echoWait)
		case <-ctx.Done():
			err = t.breakOff(context.Cause(ctx))
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// listen ends with the stream. It never waits for anything else, since what it left
// unread would pile up in gRPC uncounted.
func (t *telemetry) listen(stop context.CancelCauseFunc) {
	defer close(t.commands)
	for {
		var encoded []byte
		switch err := t.stream.RecvMsg(&encoded); {
		case err != nil: // gRPC itself tells the client of any but the stream's end.
			return
		case len(t.commands) == maxCommands:
			stop(t.overLimit("grpc-commands", "%d commands wait for their answers; read those before sending more", maxCommands))
		case !t.waiting.take(t.call, len(encoded)):
			stop(t.noRoom())
		default:
			t.commands <- &encoded
		}
	}
}

// obey ignores all but settings, since we send no command that has another answer.
func (t *telemetry) obey(encoded *[]byte) error {
	if encoded == nil {
		return io.EOF
	}
	defer t.waiting.give(t.call, len(*encoded))
	command := new(pb.TelemetryCommand)
	r := request{into: command}
	if r.decode(*encoded); r.err != nil {
		return t.breakOff(r.err)
	}
	settings := command.GetSettings()
	if settings == nil {
		return nil
	}
	group, err := t.takeSettings(settings)
	if err != nil {
		t.logLimit.Do(func() {
			t.Log.Warn("a gRPC client's settings are refused", "client", t.client.origin.ClientID, "address", t.client.origin.Address, "reason", err.Error())
		})
		if !t.learnsByReceiving(settings, err) {
			return t.breakOff(err)
		}
	}
	if group != "" {
		t.joined = group
	}
	forgetOwn(settings)
	t.settings = &pb.TelemetryCommand{Status: statusOK, Command: &pb.TelemetryCommand_Settings{Settings: settings}}
	if err := t.occupy(proto.Size(t.settings)); err != nil {
		return t.breakOff(err)
	}
	return t.sendSettings(max(firstEcho, t.echoWait))
}

// learnsByReceiving reports whether a consumer should start although its settings are
// refused. Each of its receives then gets the cause, which Java would not pass on
// from this stream. Python ignores a refusal here, and would wait for ever.
func (t *telemetry) learnsByReceiving(s *pb.Settings, refusal error) bool {
	if s.GetSubscription().GetReceiveBatchSize() == 0 {
		return false // There are no settings to start with.
	}
	lasting := codeOf(refusal) < pb.Code_TOO_MANY_REQUESTS
	return t.client.language == languagePython || lasting && s.GetClientType() == pb.ClientType_SIMPLE_CONSUMER
}

func (t *telemetry) sendSettings(echoAfter time.Duration) error {
	if t.echo, t.echoWait = nil, echoAfter; t.client.language == languageNode && echoAfter <= lastEcho {
		t.echo = time.After(echoAfter)
	}
	return t.tell(t.settings)
}

// tell breaks off if there is no room for the command.
func (t *telemetry) tell(command *pb.TelemetryCommand) error {
	err := t.reply(command)
	if _, isOfGRPC := grpcstatus.FromError(err); !isOfGRPC {
		return t.breakOff(err)
	}
	return err
}

// breakOff gives the reason twice, as some clients heed only a status, and others only an error.
func (t *telemetry) breakOff(reason error) error {
	status, code := t.status(reason), grpccodes.InvalidArgument
	if status.Code >= pb.Code_INTERNAL_SERVER_ERROR && status.Code != pb.Code_UNSUPPORTED {
		code = grpccodes.Unavailable
	} else if err := t.stream.SendMsg(&pb.TelemetryCommand{Status: status}); err != nil {
		return err
	}
	return grpcstatus.Errorf(code, "%v: %s", status.Code, status.Message)
}

// ask does not block.
func (t *telemetry) ask(half message.Stored) (asked bool) {
	if t.questionBytes.Load() >= maxQuestionBytes || !t.Broker.Sees(t.caller, auth.OnTopic(auth.Publish, string(half.Topic()))) {
		return false
	}
	if !t.waiting.take(t.call, len(half)) {
		return false
	}
	select {
	case t.questions <- half:
		t.questionBytes.Add(int64(len(half)))
		return true
	default:
		t.waiting.give(t.call, len(half))
		return false
	}
}

func (t *telemetry) check(half message.Stored) error {
	defer t.questionBytes.Add(-int64(len(half)))
	defer t.waiting.give(t.call, len(half))
	topic := &pb.Resource{ResourceNamespace: t.namespace, Name: shortName(t.namespace, string(half.Topic()))}
	return t.tell(&pb.TelemetryCommand{Status: statusOK, Command: &pb.TelemetryCommand_RecoverOrphanedTransactionCommand{
		RecoverOrphanedTransactionCommand: &pb.RecoverOrphanedTransactionCommand{
			Message: t.recipientOf(topic).outbound(half, "", 1), TransactionId: transactionID(half.Position()),
		},
	}})
}
