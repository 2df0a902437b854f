package clients

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/trace"
	"github.com/apogeemq/apogee/test/clients/driver"
)

const (
	defaultTraceTopic  = "RMQ_SYS_TRACE_TOPIC"
	regionalTraceTopic = "rmq_sys_TRACE_DATA_local"

	// tracePatience is for clients that send their records on timers of their own.
	tracePatience = 90 * time.Second
)

// journeyWhen returns the one message with a key, once it is complete.
func (s *stage) journeyWhen(key string, complete func(trace.Message) bool) trace.Message {
	s.Helper()
	for deadline := time.Now().Add(tracePatience); ; time.Sleep(500 * time.Millisecond) {
		var journey trace.Journey
		printed := s.apogee("", "trace", key, "--json")
		require.NoError(s, json.Unmarshal([]byte(printed), &journey))
		require.Len(s, journey.Messages, 1, printed)
		if complete(journey.Messages[0]) {
			return journey.Messages[0]
		}
		require.True(s, time.Now().Before(deadline), "the journey is still only %s", printed)
	}
}

func stepsOf(steps []trace.Step, kind trace.Kind) []trace.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step trace.Step) bool { return step.Kind != kind })
}

// Each client writes to another topic, and none of them has to be named or, but for
// the custom one, created.
func clientsTracesJoinTheJourney(s *stage) {
	const customTraceTopic, key = "audit-trail", "order-7"
	sending, reading, cloud := defaultTraceTopic, customTraceTopic, regionalTraceTopic
	switch s.client.name {
	case "ons":
		sending, reading = regionalTraceTopic, regionalTraceTopic
		fallthrough
	case "go":
		s.driver = s.client.startDriver(s.T) // A process traces to one name server only.
	}
	s.apogee("", "topic", "create", customTraceTopic)
	s.apogee("", "topic", "create", s.topic, "--queues", "1")
	failing, inCloud := s.failing(1), s.subscription()
	failing.Trace, failing.TraceTopic = true, customTraceTopic
	inCloud.Trace, inCloud.TraceCloud, inCloud.Group = true, true, "z-"+s.group
	producer := s.producerWith(driver.Config{Trace: true})
	body := failing.FailOn[0]
	sent := producer.send(driver.Sync, driver.Message{Topic: s.topic, Tag: "paid", Key: key, Body: body})[0]
	s.pushConsumer(failing)
	s.pushConsumer(inCloud)

	m := s.journeyWhen(key, func(m trace.Message) bool {
		return len(stepsOf(m.Steps, trace.StepClientSent)) > 0 && len(m.Groups) == 2 &&
			m.Groups[0].Outcome == trace.DeadLettered && len(stepsOf(m.Groups[0].Steps, trace.StepClientFinished)) >= 2 &&
			len(stepsOf(m.Groups[1].Steps, trace.StepClientFinished)) > 0
	})
	require.Equal(s, []string{sent.ID, s.topic, "producers"}, []string{m.ID, m.Topic, m.Sender.Group})

	pub := stepsOf(m.Steps, trace.StepClientSent)[0]
	require.Equal(s, sending, pub.Place.Topic)
	r := pub.Record
	require.Equal(s, []any{"local", "producers", s.topic, "paid", []string{key}, int64(len(body)), "normal", true},
		[]any{r.Region, r.Group, r.Topic, r.Tags, r.Keys, r.BodyLength, r.MessageType, *r.Success})
	require.Equal(s, s.broker.Broker, r.StoreHost)
	s.journeyWhen(r.OffsetID, func(byOffsetID trace.Message) bool { return byOffsetID.ID == sent.ID })

	for i, want := range []struct {
		topic, code string
		success     bool
	}{{reading, "failed", false}, {cloud, "success", true}} {
		g := m.Groups[i]
		require.NotEmpty(s, stepsOf(g.Steps, trace.StepDelivered)[0].Who)
		finished := stepsOf(g.Steps, trace.StepClientFinished)[0]
		require.Equal(s, []any{want.topic, want.code, want.success, "local", g.Name},
			[]any{finished.Place.Topic, finished.Record.ContextCode, *finished.Record.Success, finished.Record.Region, finished.Record.Group})
	}
	require.Contains(s, s.apogee("", "trace", sent.ID), "Group "+s.group+": dead-lettered")
	if strings.HasPrefix(s.client.name, "java") {
		s.requireTraceOfARollback(producer)
	}
}

func (s *stage) requireTraceOfARollback(from *producer) {
	id := from.transact(driver.Rollback, s.messages("undone")...)[0].ID
	m := s.journeyWhen(id, func(m trace.Message) bool {
		return m.Status == trace.RolledBack && len(stepsOf(m.Steps, trace.StepClientEnded)) > 0 && len(stepsOf(m.Steps, trace.StepClientSent)) > 0
	})
	require.Equal(s, "half", stepsOf(m.Steps, trace.StepClientSent)[0].Record.MessageType)
	require.Equal(s, "ROLLBACK_MESSAGE", stepsOf(m.Steps, trace.StepClientEnded)[0].Record.TransactionState)
}
