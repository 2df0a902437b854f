package nameserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"time"
	"unique"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// maxGroupTopics is what one of our brokers holds, and room for system topics.
	maxGroupTopics = 110_000
	maxTopicSize   = 255
	maxRules       = 64
	maxRoomSize    = 127

	// usualLife is how long RocketMQ believes a silent broker.
	usualLife = 120 * time.Second
	maxLife   = 10 * time.Minute

	roomField = "__ZONE_NAME"
	// ownField marks the reply of one of our name servers.
	ownField = "apogee"
)

// Clients cut addresses and layouts out of a route as plain text.
var (
	legalName    = regexp.MustCompile(`^[^\x00-\x1f:;]{1,127}$`)
	legalAddress = regexp.MustCompile(`^[\w.:%\[\]-]{1,300}$`)
)

// share is one group's part of a topic: RocketMQ's TopicConfig, and then our additions.
type share struct {
	ReadQueues  int32 `json:"readQueueNums"`
	WriteQueues int32 `json:"writeQueueNums"`
	Permissions int32 `json:"perm"`
	SysFlag     int32 `json:"topicSysFlag,omitempty"`
	Ordered     bool  `json:"order,omitempty"`

	FirstUse bool   `json:"firstUse,omitempty"`
	Layout   string `json:"layout,omitempty"`
	Version  int64  `json:"layoutVersion,omitempty"`
}

func shareOf(t broker.TopicConfig) share {
	return share{
		ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Permissions: wire.Permissions(t.Readable, t.Writable),
		Ordered: t.Ordered, FirstUse: t.FirstUse, Layout: t.Order.Layout, Version: t.Order.Version,
	}
}

// shares are a group's topics. Groups mostly have the same names and few shapes,
// so each entry is two words.
type shares map[unique.Handle[string]]unique.Handle[share]

// UnmarshalJSON stops at the limit, before it has spent the memory.
func (s *shares) UnmarshalJSON(text []byte) error {
	in := json.NewDecoder(bytes.NewReader(text))
	if first, err := in.Token(); err != nil || first != json.Delim('{') {
		return errors.New("topicConfigTable is not an object")
	}
	*s = shares{}
	for count := 1; in.More(); count++ {
		if count > maxGroupTopics {
			return fmt.Errorf("a broker group may have %d topics at most", maxGroupTopics)
		}
		key, err := in.Token()
		if err != nil {
			return err
		}
		var topic share
		if err := in.Decode(&topic); err != nil {
			return err
		}
		name, _ := key.(string)
		if err := topic.check(name); err != nil {
			return err
		}
		(*s)[unique.Make(name)] = unique.Make(topic)
	}
	return nil
}

func (s *share) check(name string) error {
	switch {
	case name == "" || len(name) > maxTopicSize:
		return fmt.Errorf("a topic name has 1 to %d bytes, and %.40q has %d", maxTopicSize, name, len(name))
	case min(s.ReadQueues, s.WriteQueues) < 0 || max(s.ReadQueues, s.WriteQueues) > broker.MaxQueuesPerTopic:
		return fmt.Errorf("topic %q must have 0 to %d queues", name, broker.MaxQueuesPerTopic)
	}
	return broker.CheckLayout(s.Layout)
}

// texts is a list that stops at the limit too.
type texts []string

func (n *texts) UnmarshalJSON(text []byte) error {
	if bytes.Count(text, []byte(",")) >= maxGroupTopics {
		return fmt.Errorf("a list may have %d names at most", maxGroupTopics)
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// dataVersion tells whether a name server has a broker's latest registration. Ours
// put their group's id and term in it, since Apache's name server shows it to others.
type dataVersion struct {
	Group   int64 `json:"timestamp"`
	Counter int64 `json:"counter"`
	Term    int64 `json:"stateVersion"`
}

// ownPart is what our brokers add to a registration. Apache's name server ignores it.
type ownPart struct {
	Group uint64 `json:"group,string"`
	Epoch uint64 `json:"epoch"`
	Term  uint64 `json:"term"`

	Host       string `json:"host"`
	BrokerPort uint16 `json:"brokerPort"`
	HTTPPort   uint16 `json:"httpPort"`
	GRPCPort   uint16 `json:"grpcPort"`
	Advertise  texts  `json:"advertise,omitempty"`
	// Spare offers this member under the group's second name.
	Spare bool `json:"spare,omitempty"`

	AutoCreate bool `json:"autoCreate,omitempty"`
	Draining   bool `json:"draining,omitempty"`
	// Partial has only the topics that changed since the connection's last registration.
	Partial bool  `json:"partial,omitempty"`
	Deleted texts `json:"deleted,omitempty"`
}

type registrationBody[Topics any] struct {
	Config struct {
		Topics  Topics      `json:"topicConfigTable"`
		Version dataVersion `json:"dataVersion"`
	} `json:"topicConfigSerializeWrapper"`
	Own *ownPart `json:"apogee,omitempty"`
}

// registration is what one member says of itself and its group.
type registration struct {
	member
	name, cluster, room string
	topics              shares
	// own is zero for one of Apache's brokers.
	own ownPart
}

func parseRegistration(request *wire.Frame) (*registration, error) {
	args := request.Args()
	r := &registration{name: args.Text("brokerName"), cluster: args.Text("clusterName"), room: string(request.Field(roomField))}
	r.id, r.address, r.replication = int(args.Int32("brokerId")), args.Text("brokerAddr"), string(request.Field("haServerAddr"))
	life := min(args.OptionalInt64("heartbeatTimeoutMillis"), maxLife.Milliseconds())
	r.life = cmp.Or(time.Duration(max(life, 0))*time.Millisecond, usualLife)
	checksum := args.OptionalInt32("bodyCrc32")
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case args.Bool("compressed"):
		return nil, errors.New("a compressed registration cannot be read; set compressedRegister=false")
	case checksum != 0 && checksum != bodyChecksum(request.Body):
		return nil, errors.New("the body does not match its checksum")
	case !legalName.MatchString(r.name) || !legalName.MatchString(r.cluster) || len(r.room) > maxRoomSize:
		return nil, errors.New("the names of a broker, a cluster and a room have up to 127 characters, without : or ;")
	case r.id < 0 || !legalAddress.MatchString(r.address) || !legalAddress.MatchString(cmp.Or(r.replication, r.address)):
		return nil, fmt.Errorf("a broker needs an id of 0 or more and addresses as HOST:PORT, not %d and %.40q", r.id, r.address)
	}

	var body registrationBody[shares]
	if err := json.Unmarshal(request.Body, &body); err != nil {
		return nil, fmt.Errorf("cannot read the registration: %.200s", err.Error())
	}
	r.topics, r.version = body.Config.Topics, body.Config.Version
	if body.Own == nil {
		return r, nil
	}
	r.own, r.spare = *body.Own, body.Own.Spare
	if r.own.Group == 0 || !legalAddress.MatchString(r.own.Host) || len(r.own.Advertise) > maxRules {
		return nil, fmt.Errorf("a broker needs a group id, a host, and at most %d advertise rules", maxRules)
	}
	var err error
	r.place, err = newPlace(r.own.Host, cluster.Card{BrokerPort: r.own.BrokerPort, HTTPPort: r.own.HTTPPort, GRPCPort: r.own.GRPCPort, Advertise: r.own.Advertise})
	r.place.card.Advertise = nil // The rules have all of it, in bounded form.
	return r, err
}

func bodyChecksum(body []byte) int32 { return int32(crc32.ChecksumIEEE(body) & math.MaxInt32) }
