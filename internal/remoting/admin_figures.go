package remoting

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// trafficSubject returns no group for the sends to a topic.
func trafficSubject(request *wire.Frame) (topic, group string) {
	topic, group, _ = strings.Cut(string(request.Field("statsKey")), "@")
	return topic, group
}

func (s *session) admitTraffic(request *wire.Frame) error {
	topic, group := trafficSubject(request)
	if group == "" {
		return s.allow(auth.OnTopic(auth.See, topic))
	}
	return s.allow(auth.OnTopic(auth.See, topic), auth.OnGroup(auth.See, group))
}

// showTraffic counts in the queues, so its sums outlast a restart or a failover.
func (s *session) showTraffic(request *wire.Frame) error {
	name, group := trafficSubject(request)
	if kind := string(request.Field("statsName")); kind != map[bool]string{true: "TOPIC_PUT_NUMS", false: "GROUP_GET_NUMS"}[group == ""] {
		return fmt.Errorf("%w: there are TOPIC_PUT_NUMS for TOPIC and GROUP_GET_NUMS for TOPIC@GROUP, and no %.40q; see /metrics", broker.ErrInvalid, kind)
	}
	return s.aboutTopic(request, name, func(topic *broker.Topic) (transport.Answer, error) {
		body := object{}
		for field, span := range map[string]time.Duration{"statsMinute": time.Minute, "statsHour": time.Hour, "statsDay": 24 * time.Hour} {
			count, err := s.broker.CountSince(topic, group, s.broker.Now()-span.Milliseconds())
			if err != nil {
				return transport.Answer{}, err
			}
			rate := float64(count) / span.Seconds()
			if group != "" && span == time.Minute { // A group that works off a backlog reads older messages.
				rate = s.broker.Metrics().DeliveryRate(group, name)
			}
			body[field] = object{"sum": count, "tps": rate}
		}
		return transport.JSON(body), nil
	})
}

// rates gives the means of the last 10 seconds, minute and 10 minutes.
func rates(samples []metrics.Sample, of func(metrics.Sample) float64) string {
	var means []string
	for _, span := range []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute} {
		var sum, count float64
		for _, sample := range samples {
			if samples[len(samples)-1].Time.Sub(sample.Time) < span {
				sum, count = sum+of(sample), count+1
			}
		}
		means = append(means, fmt.Sprintf("%.2f", sum/max(count, 1)))
	}
	return strings.Join(means, " ")
}

func (s *session) showStatus(request *wire.Frame) error {
	return s.report(request, func() (transport.Answer, error) {
		samples, days := s.broker.Metrics().Samples(), s.broker.Metrics().Days()
		delivered := rates(samples, func(s metrics.Sample) float64 { return s.Delivered })
		table := map[string]string{
			"brokerVersion": strconv.Itoa(wire.Version), "brokerVersionDesc": "V" + strings.ReplaceAll(release(wire.Version), ".", "_"),
			"brokerActive": strconv.FormatBool(!s.broker.StandingIn()),
			"putTps":       rates(samples, func(s metrics.Sample) float64 { return s.Sent }),
			// RocketMQ 4 and 5 spell it differently.
			"getTransferedTps": delivered, "getTransferredTps": delivered,
		}
		for when, traffic := range map[string]metrics.Traffic{"YesterdayMorning": days.Yesterday, "TodayMorning": days.Today, "TodayNow": days.Now} {
			table["msgPutTotal"+when], table["msgGetTotal"+when] = fmt.Sprint(traffic.Sent), fmt.Sprint(traffic.Delivered)
		}
		// No request waits for a thread or for the page cache's lock, and clusterList would print null.
		for _, pool := range []string{"send", "pull", "ack"} {
			table[pool+"ThreadPoolQueueSize"], table[pool+"ThreadPoolQueueHeadWaitTimeMills"] = "0", "0"
		}
		table["pageCacheLockTimeMills"] = "0"
		if first := s.broker.FirstStored(); first != 0 {
			table["earliestMessageTimeStamp"] = fmt.Sprint(first)
		}
		if len(samples) > 0 {
			last := samples[len(samples)-1]
			table["commitLogDiskRatio"] = fmt.Sprintf("%.4f", float64(last.LogBytes)/float64(max(last.LogBytes+max(last.DiskRoom, 0), 1)))
		}
		return transport.JSON(object{"table": table}), nil
	})
}

// showSettings answers with a file of Java properties.
func (s *session) showSettings(request *wire.Frame) error {
	b, settings := s.broker, s.broker.Settings()
	s.conn.Answer(request.Header, transport.Answer{
		Fields: func(e *wire.Encoder) { e.Text("version", "{}") },
		Body: fmt.Appendf(nil, "brokerClusterName=%s\nbrokerName=%s\nautoCreateTopicEnable=%v\nautoCreateSubscriptionGroup=true\naclEnable=%v\n"+
			"flushDiskType=SYNC_FLUSH\nfileReservedTime=%d\nmaxMessageSize=%d\nmessageDelayLevel=%s\nenablePropertyFilter=true\ntraceTopicEnable=true\n",
			b.Cluster(), b.Name(), b.AutoCreates(), !b.Accounts().Open(), settings.Retention/time.Hour, broker.MaxBodySize, settings.DelayLevels),
	})
	return nil
}

func (s *session) refuseSettings(request *wire.Frame) error {
	s.conn.Answer(request.Header, transport.Unsupported(request.Code,
		"this broker, whose settings no request can change; edit the file of `apogee serve --config` and restart it, or see `apogee broker drain`"))
	return nil
}
