package doctor

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// abandonedAfter is how long messages wait for groups that are offline before nobody counts as reading them.
const abandonedAfter = 10 * time.Minute

// backlog is what is unread in some queues of a topic.
type backlog struct {
	count, lost int64
	age         time.Duration // Of the oldest.
}

func (v *Visit) add(sum *backlog, lag broker.QueueLag) error {
	if lag.Committed {
		sum.lost += max(lag.Min-lag.Offset, 0)
	}
	_, age, err := v.broker.OldestBehind(lag)
	sum.count, sum.age = sum.count+lag.Behind(), max(sum.age, age)
	return err
}

func (g *examination) findExpiring() error {
	var topics []string
	backlogs, divides := map[string]*backlog{}, len(g.dividing())+len(g.Kafka.Members) > 0
	for _, lag := range g.lags {
		// Broadcasting members keep their offsets to themselves, and dead letters outlast retention.
		if !lag.Committed && !divides || naming.IsDeadLetterTopic(lag.Topic) {
			continue
		}
		if backlogs[lag.Topic] == nil {
			topics, backlogs[lag.Topic] = append(topics, lag.Topic), &backlog{}
		}
		if err := g.add(backlogs[lag.Topic], lag); err != nil {
			return err
		}
	}
	lifetime, capped := g.broker.Lifetime()
	flag := "--retention"
	if capped {
		flag = "--max-size"
	}
	for _, topic := range topics {
		var problem string
		b := backlogs[topic]
		if b.count > 0 && b.age >= lifetime/4*3 {
			problem = fmt.Sprintf("Unread messages are about to expire: the oldest of %d is %s old, and they are kept for %s.", b.count, roughly(b.age), roughly(lifetime))
		}
		if b.lost > 0 {
			problem = strings.TrimSpace(fmt.Sprintf("%s Already expired unread: %d.", problem, b.lost))
		}
		if problem != "" {
			g.report(Finding{
				Kind: ExpiringBacklog, Topic: topic, Problem: problem,
				Cure: fmt.Sprintf("Start, resume or add consumers, and raise the broker's %s to win time. If the group does not need them: %s",
					flag, command("group reset", []string{"--to", "end"}, g.name, topic)),
			})
		}
	}
	return nil
}

func (v *Visit) subscribedTopics() (map[string]bool, error) {
	topics := map[string]bool{}
	for _, name := range v.broker.OnlineGroups() {
		report, err := v.broker.GroupReport(name)
		if err != nil {
			return nil, err
		}
		for _, m := range report.Kafka.Members {
			for _, topic := range report.Kafka.Subscription(&m) {
				topics[topic] = true
			}
		}
		for _, m := range report.Members {
			for topic := range m.Subscriptions {
				topics[topic] = true
			}
		}
	}
	return topics, nil
}

// Topic examines a topic.
func (v *Visit) Topic(name string) ([]Finding, error) {
	subscribed, err := v.subscribed()
	if err != nil || subscribed[name] || !v.broker.IsForApplications(name) {
		return nil, err
	}
	readership, err := v.readership()
	if err != nil {
		return nil, err
	}
	f := Finding{Kind: UnreadTopic, Broker: v.broker.Name(), Topic: name}
	if groups := readership[name]; len(groups) > 0 {
		if abandoned, err := v.isAbandoned(name, groups); !abandoned {
			return nil, err
		}
		f.Problem = fmt.Sprintf("Nobody reads the topic: no member of its groups (%s) is online for it, and messages have waited more than %.0f minutes.", some(groups), abandonedAfter.Minutes())
		f.Cure = "Start its consumers."
	} else {
		kept, err := v.kept(name)
		if kept == 0 {
			return nil, err
		}
		f.Problem = fmt.Sprintf("Nobody reads the topic: no group has subscribed to it, and its messages (%d) will expire unread.", kept)
		f.Cure = "Start a consumer, and check that it and the producers spell the topic and the namespace alike."
	}
	f.Cure += " If the topic is not needed, stop its producers and run: " + command("topic delete", nil, name)
	return []Finding{f}, nil
}

func (v *Visit) isAbandoned(topic string, groups []string) (bool, error) {
	for _, group := range groups {
		var b backlog
		lags, err := v.broker.LagIn(group, topic)
		for _, lag := range lags {
			err = errors.Join(err, v.add(&b, lag))
		}
		if err != nil || b.age < abandonedAfter {
			return false, err
		}
	}
	return true, nil
}

func (v *Visit) kept(name string) (count int64, err error) {
	topic, err := v.broker.Topic(name)
	if errors.Is(err, broker.ErrNoTopic) {
		return 0, nil // It has just been deleted.
	}
	for queue := int32(0); err == nil && queue < topic.Queues; queue++ {
		var first int64
		first, err = v.broker.MinOffset(name, queue)
		count += v.broker.MaxOffset(name, queue) - first
	}
	if err != nil {
		return 0, err
	}
	return count, nil
}
