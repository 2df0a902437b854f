package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// lossyLink lies between a producer and the broker.
type lossyLink struct {
	mappedPort
	producer  *producer
	dropReply atomic.Bool
}

func (s *stage) lossyLink() *lossyLink {
	link := &lossyLink{}
	link.Proxy = harness.ServeProxy(s, harness.ProxyConfig{
		Target: s.broker.Broker, Source: outsideIP, Tap: link.note,
		Drop: func(reply []byte) bool { return bytes.Contains(reply, []byte("msgId")) && link.dropReply.Swap(false) },
	})
	s.restartBroker("--advertise", outsideIP.String()+"/32="+link.Addr())
	outside := *s
	outside.nameServer = s.mapPort(0, s.broker.NameServer).Addr()
	// When a client gives up decides when its retry comes.
	link.producer = outside.producerWith(driver.Config{StockTimeouts: true})
	return link
}

// requireStored compares the topic with what its producer was told, place by place.
func (s *stage) requireStored(told []driver.Receipt) {
	s.Helper()
	var stored []driver.Receipt
	for line := range strings.Lines(s.apogee("", "message", "list", s.topic, "--json")) {
		var m driver.Receipt
		require.NoError(s, json.Unmarshal([]byte(line), &m))
		stored = append(stored, m)
	}
	for i := range told {
		told[i].OffsetID = ""
	}
	require.ElementsMatch(s, told, stored)
}

// Go and Java 5 retry by themselves, and then send the message again on purpose.
// Java 4.9 gives up, so that the second send is its application's retry.
func lostReplyStoresNothingTwice(s *stage) {
	link := s.lossyLink()
	link.dropReply.Store(true)
	told := ask[[]driver.Receipt](link.producer.actor, "SendTwice", s.messages("retried")[0])
	// A client may make more than one further attempt. What is stored is checked below.
	require.Greater(s, len(link.sends()), len(told), "a send was repeated")

	again := ask[[]driver.Receipt](link.producer.actor, "SendTwice", s.messages("meant twice")[0])
	require.Len(s, again, 2)
	require.Equal(s, again[0].ID, again[1].ID, "a message object keeps its id")
	s.requireStored(append(told, again...))
}

func lostReplyToBatch(s *stage) {
	link := s.lossyLink()
	link.dropReply.Store(true)
	link.producer.send(driver.Batch, s.messages("a", "b", "c")...)
	require.Len(s, link.seen(func(r seenRequest) bool { return r.Code == wire.SendBatchMessage }), 2)
	s.pushConsumer(s.subscription()).expect("a", "b", "c")
}

func (s *stage) findings(kind doctor.Kind) (findings []doctor.Finding) {
	s.Helper()
	binary, err := harness.Binary()
	require.NoError(s, err)
	printed, err := exec.CommandContext(s.Context(), binary, "doctor", "--server", s.broker.HTTP, "--stuck-after", "500ms", "--json").Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		require.Contains(s, string(exit.Stderr), "found")
	}
	for line := range bytes.Lines(printed) {
		var f doctor.Finding
		require.NoError(s, json.Unmarshal(line, &f))
		findings = append(findings, f)
	}
	return slices.DeleteFunc(findings, func(f doctor.Finding) bool { return f.Kind != kind })
}

// The listener fails for ever. The doctor's own words are run as the cure.
func stuckQueueIsSkipped(s *stage) {
	id := s.sendFailing()
	config := s.failing(1 << 20)
	config.Orderly = true
	consumer := s.pushConsumer(config)
	var stuck []doctor.Finding
	s.await("the doctor's finding", func() bool {
		require.NotContains(s, bodiesOf(consumer.poll()), "succeeds")
		stuck = s.findings(doctor.StuckQueue)
		return len(stuck) > 0
	})
	require.Contains(s, stuck[0].Problem, id)
	require.Contains(s, s.apogee("", "group", "members", s.group), stuck[0].Clients[0])

	_, cure, _ := strings.Cut(stuck[0].Cure, ": apogee ")
	s.apogee("", append(strings.Fields(cure), "--yes")...)
	// A stock client pauses for 10 s before it takes up a new offset.
	moved := func() bool { return slices.Contains(bodiesOf(consumer.poll()), "succeeds") }
	if !holdsInTime(moved) {
		require.True(s, holdsInTime(moved), "the consumer has not moved on")
	}
	s.roundTrip(s.producer(), consumer, "next")
	s.requireDeadLetter(id)
}
