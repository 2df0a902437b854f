package nameserver

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	masterID = 0
	// spareSuffix makes a second name for a group, since producers retry on another name.
	spareSuffix = "-spare"
)

// Group is a broker group as a client is told of it.
type Group struct {
	Addresses map[int]string `json:"brokerAddrs"` // By broker id.
	Name      string         `json:"brokerName"`
	Cluster   string         `json:"cluster"`
	Room      string         `json:"zoneName,omitempty"`
	// HTTP and GRPC are our own additions, by broker id too. Routes leave them out.
	HTTP map[int]string `json:"httpAddrs,omitempty"`
	GRPC map[int]string `json:"grpcAddrs,omitempty"`
}

// Cluster lists all broker groups.
type Cluster struct {
	Groups   map[string]Group    `json:"brokerAddrTable"`
	Clusters map[string][]string `json:"clusterAddrTable"`
	// Down is our own addition: the cluster of each group that has no member left.
	Down map[string]string `json:"downBrokers,omitempty"`
}

func newCluster() *Cluster {
	return &Cluster{Groups: map[string]Group{}, Clusters: map[string][]string{}, Down: map[string]string{}}
}

func (c *Cluster) add(g Group) {
	c.Groups[g.Name], c.Clusters[g.Cluster] = g, append(c.Clusters[g.Cluster], g.Name)
}

// Route says where a topic's queues are.
type Route struct {
	Groups        []Group     `json:"brokerDatas"`
	FilterServers struct{}    `json:"filterServerTable"`
	Queues        []queueData `json:"queueDatas"`
	// Layout is the producers' list of queues for an ordered topic, whichever groups are up.
	Layout string `json:"orderTopicConf,omitempty"`
}

type queueData struct {
	Broker      string `json:"brokerName"`
	Permissions int32  `json:"perm"`
	ReadQueues  int32  `json:"readQueueNums"`
	SysFlag     int32  `json:"topicSysFlag"`
	WriteQueues int32  `json:"writeQueueNums"`
}

func newRoute(layout string) *Route {
	return &Route{Groups: []Group{}, Queues: []queueData{}, Layout: layout}
}

// add gives the route one group's queues, and again under a spare name if that has an address.
func (r *Route) add(g Group, s share, spare string) {
	r.Groups = append(r.Groups, g)
	r.Queues = append(r.Queues, queueData{g.Name, s.Permissions, s.ReadQueues, s.SysFlag, s.WriteQueues})
	if spare != "" && r.Layout == "" && !s.Ordered && s.Permissions&wire.PermitWrite != 0 {
		g.Name, g.Addresses = g.Name+spareSuffix, map[int]string{masterID: spare}
		r.Groups = append(r.Groups, g)
		r.Queues = append(r.Queues, queueData{Broker: g.Name, Permissions: wire.PermitWrite, WriteQueues: s.WriteQueues})
	}
}

// writeQueues returns how many queues producers use on each group.
func (r *Route) writeQueues() map[string]int32 {
	if r.Layout != "" {
		return broker.ParseLayout(r.Layout)
	}
	counts := map[string]int32{}
	for _, q := range r.Queues {
		if isSpare := q.ReadQueues == 0 && strings.HasSuffix(q.Broker, spareSuffix); q.Permissions&wire.PermitWrite != 0 && q.WriteQueues > 0 && !isSpare {
			counts[q.Broker] = q.WriteQueues
		}
	}
	return counts
}

var (
	addressTable = regexp.MustCompile(`"brokerAddrs":\{[^}]*`)
	quotedID     = regexp.MustCompile(`"\d+":`)
)

// withBareIDs writes broker ids without quotes, as Java's JSON library does.
func withBareIDs(a transport.Answer) transport.Answer {
	a.Body = addressTable.ReplaceAllFunc(a.Body, func(table []byte) []byte {
		return quotedID.ReplaceAllFunc(table, func(id []byte) []byte { return bytes.ReplaceAll(id, []byte(`"`), nil) })
	})
	return a
}
