package importer

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/magiconair/properties"

	"github.com/apogeemq/apogee/internal/advertise"
)

// brokerConf is a broker.conf, from which each conversion takes its keys.
type brokerConf struct {
	*properties.Properties
	file string
	out  *Result
}

// conversion turns one key's value into one setting's.
type conversion struct {
	key, setting string
	convert      func(string) (any, error)
}

var conversions = []conversion{
	{"brokerClusterName", "cluster-name", asTopicPart},
	{"brokerName", "broker-name", asName},
	{"regionId", "region", asTopicPart},
	{"listenPort", "broker-port", asPort},
	{"fileReservedTime", "retention", asHours},
	{"messageDelayLevel", "delay-levels", asDelayLevels},
}

// policy is what a broker.conf says about access.
type policy struct {
	wantsACL bool
	// These say that a first send makes its topic, and a first heartbeat its group.
	createsTopics, createsGroups bool
}

func (r *Result) importSettings(f File) (p policy, err error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes(f.Text)
	if err != nil {
		return p, fmt.Errorf("%s%s: it is not a file of key=value lines; see that no line lacks its key or has a stray backslash", f.Name, lineIn(err))
	}
	c := &brokerConf{loaded, f.Name, r}
	if _, isACL := c.Get("accounts"); isACL {
		return p, fmt.Errorf("%s has accounts; name broker.conf first, and plain_acl.yml after it", f.Name)
	}
	p, err = c.takePolicy()
	for _, each := range conversions {
		err = errors.Join(err, c.carry(each))
	}
	if err = errors.Join(err, c.carryAddresses(), c.carryNameServers(), c.carryReplication()); err != nil {
		return p, err
	}
	for _, key := range c.Keys() {
		c.explain(key)
	}
	return p, nil
}

// take returns "" for a key that is absent.
func (c *brokerConf) take(key string) string {
	value, _ := c.Get(key)
	c.Delete(key)
	return strings.TrimSpace(value)
}

func (c *brokerConf) invalid(key, value string, err error) error {
	hint := ""
	if strings.Contains(value, "#") {
		hint = " (a comment needs a line of its own)"
	}
	return fmt.Errorf("%s: %s is %.60q: %w%s", c.file, key, value, err, hint)
}

func (c *brokerConf) carry(how conversion) error {
	text := c.take(how.key)
	if text == "" {
		return nil
	}
	value, err := how.convert(text)
	if err != nil {
		return c.invalid(how.key, text, err)
	}
	c.out.Settings[how.setting] = value
	return nil
}

// takeSwitch refuses what RocketMQ takes for false whatever its writer meant, such as yes.
func (c *brokerConf) takeSwitch(key string, byDefault bool) (bool, error) {
	written, found := c.Get(key)
	switch text := strings.ToLower(c.take(key)); {
	case !found:
		return byDefault, nil
	case text == "false", text == "":
		return false, nil
	// A space after true turns a switch off in RocketMQ, which matters if on allows more.
	case text == "true" && (len(written) == len(text) || !byDefault):
		return true, nil
	}
	return false, c.invalid(key, written, errors.New("RocketMQ takes that for false; write true or false, with no space after it"))
}

func (c *brokerConf) takePolicy() (p policy, err error) {
	classic, classicErr := c.takeSwitch("aclEnable", false)
	users, usersErr := c.takeSwitch("authenticationEnabled", false)
	topics, topicsErr := c.takeSwitch("autoCreateTopicEnable", true)
	groups, err := c.takeSwitch("autoCreateSubscriptionGroup", true)
	if users {
		usersErr = fmt.Errorf("%s turns ACL 2.0 on, whose users are in no file, so a plain_acl.yml may allow more than RocketMQ does; "+
			"remove authenticationEnabled, import no ACL file, and make the users again with apogee account", c.file)
	}
	if !topics {
		c.out.Settings["auto-create"] = false
	}
	if text := c.take("brokerPermission"); text != "" && text != "6" && text != "7" {
		err = errors.Join(err, c.invalid("brokerPermission", text,
			errors.New("that closes the broker to sends or reads, and no setting of Apogee does; remove the line, and see apogee broker drain")))
	}
	return policy{classic, topics, groups}, errors.Join(classicErr, usersErr, topicsErr, err)
}

// carryAddresses listens where RocketMQ did, which is everywhere unless it was told otherwise.
func (c *brokerConf) carryAddresses() error {
	listen := netip.IPv4Unspecified()
	if text := c.take("brokerIP1"); text != "" {
		var rule advertise.Rule
		if err := rule.UnmarshalText([]byte(text)); err != nil || rule.From.IsValid() || rule.Port != 0 {
			return c.invalid("brokerIP1", text, errors.New("it must be an address or a host name"))
		}
		if ip, _ := netip.ParseAddr(rule.Host); ip.IsLoopback() {
			listen = ip
		}
		c.out.Settings["advertise"] = []string{rule.String()}
	}
	if text := c.take("bindAddress"); text != "" {
		var err error
		if listen, err = netip.ParseAddr(text); err != nil {
			return c.invalid("bindAddress", text, errors.New("it must be an IP address"))
		}
	}
	c.out.Settings["listen"], c.out.BeyondLoopback = listen.String(), !listen.IsLoopback()
	return nil
}

func (c *brokerConf) carryNameServers() error {
	text := c.take("namesrvAddr")
	addresses := strings.Fields(strings.ReplaceAll(text, ";", " "))
	for _, address := range addresses {
		if !isHostPort(address) {
			return c.invalid("namesrvAddr", text, errors.New("it must be HOST:PORT, with semicolons between several"))
		}
	}
	if text == "localhost:9876" || text == "127.0.0.1:9876" {
		c.out.leave(c.file, "namesrvAddr", "Apogee's own name server takes over this port; stop RocketMQ's")
	} else if len(addresses) > 0 {
		c.out.Settings["apache-nameservers"] = addresses
	}
	return nil
}

// carryReplication has the ports of RocketMQ's replication carry ours.
func (c *brokerConf) carryReplication() error {
	raft, err := c.takeSwitch("enableDLegerCommitLog", false)
	if err != nil {
		return err
	}
	if raft {
		return c.carryVoters()
	}
	if strings.EqualFold(strings.TrimSpace(c.GetString("brokerRole", "")), "SLAVE") {
		master := c.take("haMasterAddress")
		if !isHostPort(master) {
			return fmt.Errorf("%s is a slave's, and would make a second master; add haMasterAddress=HOST:PORT with the peer port of its Apogee master", c.file)
		}
		c.out.Settings["master"] = master
		c.Delete("brokerRole")
	}
	return c.carry(conversion{"haListenPort", "peer-port", asPort})
}

func (c *brokerConf) carryVoters() error {
	text, self := c.take("dLegerPeers"), c.take("dLegerSelfId")
	var peers []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(text, ";"), ";") {
		id, address, _ := strings.Cut(strings.TrimSpace(entry), "-")
		if !isHostPort(address) {
			return c.invalid("dLegerPeers", text, errors.New("it must be ID-HOST:PORT, with semicolons between them"))
		}
		if peers = append(peers, address); id == self {
			c.out.Settings["peer-port"], _ = asPort(address[strings.LastIndex(address, ":")+1:])
		}
	}
	if c.out.Settings["peer-port"] == nil {
		return c.invalid("dLegerSelfId", self, errors.New("dLegerPeers has no such id"))
	}
	c.out.Settings["peers"] = peers
	return nil
}
