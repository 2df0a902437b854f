package nameserver

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"
	"unique"
)

const (
	maxMembers = 64
	// termMemory is how long a group's highest term outlasts its last sign of life.
	// A group that was restored from a backup starts again with a lower one.
	termMemory = 2 * time.Minute
	// topicWeight is what a topic costs beside its text.
	topicWeight = 48
)

// ErrNameTaken says that a broker must not run under its name.
var ErrNameTaken = errors.New("the broker name is taken")

var errDeposed = errors.New("the group has had a later leader")

func nameTaken(name, holder string) error {
	return fmt.Errorf("%w: %s belongs to another broker group, which is live at %s; give this group a name of its own with --broker-name, or join that group",
		ErrNameTaken, name, holder)
}

// member is a registered process.
type member struct {
	id                   int
	address, replication string
	// place is zero for one of Apache's brokers.
	place   place
	spare   bool
	version dataVersion
	life    time.Duration

	heard time.Time
	via   *visitor
	// current says that it knew the group's highest term.
	current bool
}

func (m *member) isLive(now time.Time) bool { return now.Sub(m.heard) < m.life }

// replaces reports whether both listen at one address, so that the earlier must be gone.
func (m *member) replaces(other *member) bool {
	return m.address == other.address && m.place.host == other.place.host && m.place.card.BrokerPort == other.place.card.BrokerPort
}

func (m *member) addressFor(client netip.Addr) string {
	if m.place.host == "" {
		return m.address
	}
	return m.place.address(client)
}

// group is what is known under one broker name. It outlasts its members, so that an
// ordered topic keeps its queues.
type group struct {
	name, cluster, room string
	// id is 0 for Apache's brokers, which have none.
	id          uint64
	epoch, term uint64
	termHeard   time.Time

	members              []*member // By broker id.
	autoCreate, draining bool
	topics               shares
	// fromMaster says that the topics are the master's, and no slave's older copy.
	fromMaster bool
	weight     int
}

func (g *group) isLive(now time.Time) bool {
	return slices.ContainsFunc(g.members, func(m *member) bool { return m.isLive(now) })
}

func (g *group) master(now time.Time) *member {
	if len(g.members) > 0 && g.members[0].id == masterID && g.members[0].isLive(now) {
		return g.members[0]
	}
	return nil
}

func (g *group) remove(gone func(*member) bool) { g.members = slices.DeleteFunc(g.members, gone) }

// isHome tells the registration of one of the group's members from a stranger's.
func (g *group) isHome(r *registration) bool {
	return g.id == r.own.Group && (g.id != 0 || g.cluster == r.cluster)
}

func (g *group) compareTerm(r *registration) int {
	return cmp.Or(cmp.Compare(r.own.Epoch, g.epoch), cmp.Compare(r.own.Term, g.term))
}

// admits says why a registration under the group's name cannot be taken.
func (g *group) admits(r *registration, now time.Time) error {
	if !g.isHome(r) {
		for _, m := range g.members {
			if m.isLive(now) && !r.replaces(m) {
				return nameTaken(g.name, m.address)
			}
		}
		return nil
	}
	claims, order := r.id == masterID, g.compareTerm(r)
	if r.own.Epoch < g.epoch || claims && order < 0 && now.Sub(g.termHeard) < termMemory {
		return fmt.Errorf("%w: %s is at epoch %d and term %d, and %s only at %d and %d; let it catch up, or wipe it if a slave has replaced it",
			errDeposed, g.name, g.epoch, g.term, r.address, r.own.Epoch, r.own.Term)
	}
	switch rival := g.master(now); {
	case !claims || rival == nil || r.replaces(rival):
	case g.id != 0 && order == 0: // It runs on a copy of the directory.
		return nameTaken(g.name, rival.address)
	case g.id == 0 && r.version.Term < rival.version.Term:
		return fmt.Errorf("%w: the master of %s is %s", errDeposed, g.name, rival.address)
	}
	if len(g.members) >= maxMembers && !slices.ContainsFunc(g.members, func(m *member) bool { return m.id == r.id || !m.isLive(now) }) {
		return fmt.Errorf("a broker group has %d members at most", maxMembers)
	}
	return nil
}

// take records a registration that the group admits.
func (g *group) take(r *registration, now time.Time) {
	known := slices.ContainsFunc(g.members, r.replaces)
	order, isMaster := g.compareTerm(r), r.id == masterID
	// Any member that knows of a later term shows that the master is deposed.
	g.remove(func(m *member) bool {
		return m.id == r.id || r.replaces(m) || !m.isLive(now) || order > 0 && m.id == masterID || r.own.Epoch > g.epoch
	})
	m := r.member
	if m.heard, m.current = now, order >= 0 || isMaster; m.current {
		g.epoch, g.term, g.termHeard = r.own.Epoch, r.own.Term, now
	}
	g.members = append(g.members, &m)
	slices.SortFunc(g.members, func(a, b *member) int { return cmp.Compare(a.id, b.id) })

	if !isMaster && g.fromMaster {
		return
	}
	g.cluster, g.room, g.autoCreate, g.draining = r.cluster, r.room, r.own.AutoCreate, r.own.Draining
	// Apache's brokers do not say whether they send all their topics, and have tools delete them here.
	if partial := r.own.Partial || g.id == 0 && known; !partial && (isMaster || len(r.topics) > 0) {
		g.topics, g.weight = r.topics, r.topics.weight()
	} else {
		g.change(r.topics, r.own.Deleted)
	}
	g.fromMaster = isMaster
}

func (g *group) change(changed shares, deleted []string) {
	for _, name := range deleted {
		g.drop(unique.Make(name))
	}
	if g.topics == nil {
		g.topics = shares{}
	}
	for name, s := range changed {
		g.drop(name)
		g.topics[name] = s
	}
	g.weight += changed.weight()
}

func (g *group) drop(name unique.Handle[string]) {
	if s, found := g.topics[name]; found {
		g.weight -= weigh(name, s)
		delete(g.topics, name)
	}
}

// weight is the most memory that the topics take, which is when none is shared.
func (s shares) weight() (sum int) {
	for name, topic := range s {
		sum += weigh(name, topic)
	}
	return sum
}

// haveKeys reports whether an ordered topic takes sends here.
func (s shares) haveKeys() bool {
	for _, topic := range s {
		if t := topic.Value(); t.Ordered && t.WriteQueues > 0 {
			return true
		}
	}
	return false
}

func weigh(name unique.Handle[string], s unique.Handle[share]) int {
	return topicWeight + len(name.Value()) + len(s.Value().Layout)
}

// seenBy returns the live members as a client reaches them.
func (g *group) seenBy(client netip.Addr, now time.Time) (seen Group, spare string) {
	seen = Group{Name: g.name, Cluster: g.cluster, Room: g.room, Addresses: make(map[int]string, len(g.members))}
	for _, m := range g.members {
		if m.isLive(now) {
			seen.Addresses[m.id] = m.addressFor(client)
			if m.spare && spare == "" {
				spare = seen.Addresses[m.id]
			}
		}
	}
	return seen, spare
}
