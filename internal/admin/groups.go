package admin

import (
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/rebalance"
)

// Group is a consumer group on one broker group.
type Group struct {
	Name         string `json:"name"`
	Broker       string `json:"broker"`
	Paused       bool   `json:"paused"`
	MayConsume   bool   `json:"mayConsume"`
	MayBroadcast bool   `json:"mayBroadcast"`
	MaxRetries   int32  `json:"maxRetries"`
	// Ordered keeps the order of each message group for consumers that receive message by message.
	Ordered bool `json:"ordered"`
	// RetryDelays are the waits before each retry, the last for all further ones.
	RetryDelays []Duration `json:"retryDelays,omitempty"`
	Members     int        `json:"members"`
	Topics      []string   `json:"topics"`
	Lag         int64      `json:"lag"`
	InFlight    int64      `json:"inFlight,omitempty"`
	Retrying    int64      `json:"retrying,omitempty"`
	DeadLetters int64      `json:"deadLetters"`
	// Kafka is there while the members are Kafka's clients.
	Kafka *KafkaGroup `json:"kafka,omitempty"`
}

// KafkaGroup is how far a group of Kafka's clients is with dividing its partitions.
type KafkaGroup struct {
	State      rebalance.State `json:"state"`
	Generation int32           `json:"generation"`
	Assignor   string          `json:"assignor,omitempty"`
}

// IsRebalancing reports whether the members are waiting for their partitions.
func (k *KafkaGroup) IsRebalancing() bool { return k != nil && k.State != rebalance.Stable }

// GroupPage is part of the list of groups.
type GroupPage struct {
	Groups []Group `json:"groups"`
	Paging
}

// GroupChange leaves alone what it leaves out.
type GroupChange struct {
	MayConsume   *bool  `json:"mayConsume,omitempty"`
	MayBroadcast *bool  `json:"mayBroadcast,omitempty"`
	MaxRetries   *int32 `json:"maxRetries,omitempty"`
	Ordered      *bool  `json:"ordered,omitempty"`
	// RetryDelays returns to the broker's delay levels if it is empty.
	RetryDelays *[]Duration `json:"retryDelays,omitempty"`
}

func (a *api) listGroups(r *http.Request) (any, error) {
	var names []string
	for _, g := range a.broker.Groups() {
		names = append(names, g.Name)
	}
	groups, paging, err := pageOfNames(queryOf(r), seen(r, names, a.seesGroup), func(name string) (*Group, error) {
		group, err := a.describeGroup(r, name)
		if errors.Is(err, broker.ErrNoGroup) {
			return nil, nil
		}
		return group, err
	})
	return GroupPage{groups, paging}, err
}

func (a *api) showGroup(r *http.Request) (any, error) {
	return a.describeGroup(r, r.PathValue("group"))
}

func (a *api) describeGroup(r *http.Request, name string) (*Group, error) {
	config, err := a.broker.Group(name)
	if err != nil {
		return nil, err
	}
	lags, lagErr := a.seenLags(r, name)
	dead, err := a.broker.DeadLetters(name, math.MaxInt64)
	group := &Group{
		Name: name, Broker: a.broker.Name(), Paused: config.Paused, MayConsume: config.MayConsume, MayBroadcast: config.MayBroadcast, MaxRetries: config.MaxRetries,
		Members: a.broker.MemberCount(name), Topics: []string{}, DeadLetters: dead.Waiting, Ordered: config.Ordered,
	}
	for _, delay := range config.RetryDelays {
		group.RetryDelays = append(group.RetryDelays, millis(delay))
	}
	for _, lag := range lags {
		group.InFlight, group.Retrying = group.InFlight+lag.InFlight, group.Retrying+lag.Retrying
		if group.Lag += lag.Behind(); lag.Topic != naming.RetryTopic(name) {
			group.Topics = append(group.Topics, lag.Topic)
		}
	}
	group.Topics = slices.Compact(group.Topics)
	header, kafkaErr := a.broker.Coordinator().Header(name)
	if header.State != rebalance.Empty {
		group.Kafka = &KafkaGroup{header.State, header.Generation, header.Protocol}
	}
	return group, errors.Join(lagErr, err, kafkaErr)
}

func (a *api) putGroup(r *http.Request, wish GroupChange) (any, error) {
	result, need := "changed", auth.Administer
	config, err := a.broker.Group(r.PathValue("group"))
	if errors.Is(err, broker.ErrNoGroup) {
		config, result, need = broker.DefaultGroup(r.PathValue("group")), "created", auth.Create
	} else if err != nil {
		return nil, err
	}
	if err := a.allow(r, auth.OnGroup(need, config.Name)); err != nil {
		return nil, err
	}
	set(&config.MayConsume, wish.MayConsume)
	set(&config.MayBroadcast, wish.MayBroadcast)
	set(&config.Ordered, wish.Ordered)
	if set(&config.MaxRetries, wish.MaxRetries); wish.RetryDelays != nil {
		config.RetryDelays = nil
		for _, delay := range *wish.RetryDelays {
			config.RetryDelays = append(config.RetryDelays, delay.millis())
		}
	}
	if err := durable(a.broker.PutGroup(config)); err != nil {
		return nil, err
	}
	return a.done(r, result), nil
}

func (a *api) deleteGroup(r *http.Request) (any, error) {
	if err := durable(a.broker.RemoveGroup(r.PathValue("group"))); err != nil {
		return nil, err
	}
	return a.done(r, "deleted"), nil
}

func (a *api) pause(r *http.Request) (any, error) { return a.setPaused(r, true, "paused") }

func (a *api) resume(r *http.Request) (any, error) { return a.setPaused(r, false, "resumed") }

func (a *api) setPaused(r *http.Request, paused bool, result string) (any, error) {
	if err := durable(a.broker.PauseGroup(r.PathValue("group"), paused)); err != nil {
		return nil, err
	}
	return a.done(r, result), nil
}
