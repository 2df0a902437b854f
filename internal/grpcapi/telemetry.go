package grpcapi

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	grpccodes "google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
)

const (
	// A producer that has this many questions waiting, or as many bytes, is not asked another.
	maxQuestions, maxQuestionBytes = 256, broker.MaxBodySize
	// Node.js begins to listen for its settings only when it has the routes of all its topics.
	// So it hears them again after firstEcho, and twice as late each time up to lastEcho.
	firstEcho, lastEcho = 100 * time.Millisecond, 10 * time.Second
)

// telemetry is the stream that a client keeps open, for its settings and the broker's questions.
type telemetry struct {
	*call
	questions     chan message.Stored
	questionBytes atomic.Int64

	joined   string // The client's group.
	settings *pb.TelemetryCommand
	echo     <-chan time.Time
	echoWait time.Duration
}

// heard is a command, or why there is none.
type heard struct {
	*pb.TelemetryCommand
	refused, broken error
}

func (c *call) telemetry() error {
	ctx, end, err := c.hold(auth.AnyAccount)
	if err != nil {
		return c.fail(err)
	}
	defer end()
	t := &telemetry{call: c, questions: make(chan message.Stored, maxQuestions)}
	c.client.telemetry.Store(t)
	defer func() {
		if c.client.telemetry.CompareAndSwap(t, nil) && t.joined != "" {
			c.Broker.DisconnectPop(t.joined, c.client.origin.ClientID)
		}
	}()

	commands := make(chan heard)
	go t.listen(commands)
	for err == nil {
		select {
		case command := <-commands:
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

// listen ends with the stream.
func (t *telemetry) listen(commands chan<- heard) {
	for {
		command := heard{TelemetryCommand: new(pb.TelemetryCommand)}
		r := request{into: command.TelemetryCommand}
		command.broken = t.stream.RecvMsg(&r)
		command.refused = r.err
		select {
		case commands <- command:
		case <-t.ctx.Done():
			return
		}
		if command.broken != nil {
			return
		}
	}
}

// obey ignores all but settings, since we send no command that has another answer.
func (t *telemetry) obey(command heard) error {
	settings := command.GetSettings()
	switch {
	case command.broken != nil:
		return command.broken
	case command.refused != nil:
		return t.breakOff(command.refused)
	case settings == nil:
		return nil
	}
	group, err := t.takeSettings(settings)
	if err != nil {
		t.failures.Do(func() {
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
	return t.stream.SendMsg(t.settings)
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
	select {
	case t.questions <- half:
		t.questionBytes.Add(int64(len(half)))
		return true
	default:
		return false
	}
}

func (t *telemetry) check(half message.Stored) error {
	defer t.questionBytes.Add(-int64(len(half)))
	topic := &pb.Resource{ResourceNamespace: t.namespace, Name: shortName(t.namespace, string(half.Topic()))}
	return t.stream.SendMsg(&pb.TelemetryCommand{Status: statusOK, Command: &pb.TelemetryCommand_RecoverOrphanedTransactionCommand{
		RecoverOrphanedTransactionCommand: &pb.RecoverOrphanedTransactionCommand{
			Message: t.readerOf(topic).outbound(half, "", 1), TransactionId: transactionID(half.Position()),
		},
	}})
}
