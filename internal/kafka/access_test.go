package kafka_test

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
)

func plainToken(user, password string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}
}

func (c *conn) choose(mechanism string) int16 {
	c.Helper()
	return ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}).ErrorCode
}

func (c *conn) say(token string) *kmsg.SASLAuthenticateResponse {
	c.Helper()
	return ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)})
}

func (c *conn) signIn(account string) *conn {
	c.Helper()
	c.choose("PLAIN")
	equal(c, "signing in", ask[*kmsg.SASLAuthenticateResponse](c, plainToken("key-"+account, "hush-"+account)).ErrorCode, 0)
	return c
}

func (r *rig) signIn(account string) *conn {
	r.Helper()
	return r.connect().signIn(account)
}

// hangsUp waits out the moment that a client is given to read its last reply.
func (c *conn) hangsUp() bool {
	time.Sleep(time.Second)
	return c.isClosed()
}

func TestEveryRequestNeedsAnAccount(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts()
		offered := ask[*kmsg.ApiVersionsResponse](r.connect(), &kmsg.ApiVersionsRequest{}).ApiKeys
		equal(r, "some are offered", len(offered) > 15, true)
		for _, api := range offered {
			if slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}, kmsg.Key(api.ApiKey)) {
				continue
			}
			stranger, halfway, request := r.connect(), r.connect(), kmsg.RequestForKey(api.ApiKey)
			request.SetVersion(api.MaxVersion)
			halfway.choose("PLAIN")
			stranger.start(request)
			halfway.start(request)
			equal(r, kmsg.NameForKey(api.ApiKey)+" closes", stranger.hangsUp() && halfway.isClosed(), true)
		}
	})
}

func TestEachRequestNeedsItsRight(t *testing.T) {
	// Each returns the code that it gets for the topic t, or for new.
	requests := map[string]func(*conn) int16{
		"see Metadata":    func(c *conn) int16 { return c.metadata(true, "t").Topics[0].ErrorCode },
		"see ListOffsets": func(c *conn) int16 { return c.offsetAt("t", -1).ErrorCode },
		"see DescribeConfigs": func(c *conn) int16 {
			return ask[*kmsg.DescribeConfigsResponse](c, settingsOf("t")).Resources[0].ErrorCode
		},
		"see OffsetForLeaderEpoch": func(c *conn) int16 {
			return ask[*kmsg.OffsetForLeaderEpochResponse](c, endOfEpoch("t")).Topics[0].Partitions[0].ErrorCode
		},
		"publish Produce":      func(c *conn) int16 { return c.tryProduce(produceValues("t", 0, "a")).ErrorCode },
		"nobody first Produce": func(c *conn) int16 { return c.tryProduce(produceValues("unmade", 0, "a")).ErrorCode },
		"subscribe Fetch": func(c *conn) int16 {
			return ask[*kmsg.FetchResponse](c, fetchFrom("t", 0, 0)).Topics[0].Partitions[0].ErrorCode
		},
		"create CreateTopics":         func(c *conn) int16 { return c.createTopic(newTopic("new", 1)).ErrorCode },
		"administer CreatePartitions": func(c *conn) int16 { return ask[*kmsg.CreatePartitionsResponse](c, growTo("t", 9)).Topics[0].ErrorCode },
		"administer IncrementalAlterConfigs": func(c *conn) int16 {
			return ask[*kmsg.IncrementalAlterConfigsResponse](c, setting("t", "retention.ms", "1")).Resources[0].ErrorCode
		},
		"administer DeleteRecords": func(c *conn) int16 {
			return ask[*kmsg.DeleteRecordsResponse](c, deleteBefore("t", 0)).Topics[0].Partitions[0].ErrorCode
		},
		"administer DeleteTopics": func(c *conn) int16 {
			return ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{TopicNames: []string{"old"}}).Topics[0].ErrorCode
		},
	}
	run(t, func(r *rig) {
		rights, accounts := []string{"publish", "subscribe", "create", "administer", "monitor"}, []auth.Account{account("none")}
		for _, right := range rights {
			accounts = append(accounts, account(right, "allow "+right+" topic *"))
		}
		r.GiveAccounts(accounts...)
		root := r.signIn("root")
		root.store("t", "a")
		root.store("old", "a")
		for _, holder := range append(rights, "none") {
			c := r.signIn(holder)
			for name, request := range requests {
				want := int16(29)
				if need, _, _ := strings.Cut(name, " "); need == holder || need == "see" && holder != "none" {
					want = 0
				}
				equal(r, name+" as "+holder, request(c), want)
			}
		}
		equal(r, "listed for none", len(r.signIn("none").metadata(false).Topics), 0)
		changes := r.audited(auth.Change)
		for _, want := range []string{"create: created topic new", "administer: raised topic t to 9", "administer: deleted topic old"} {
			equal(r, want, strings.Contains(changes, want), true)
		}
		equal(r, "refusals are audited", strings.Contains(r.audited(auth.Refusal), "publish: permission denied"), true)
	})
}

func TestANamespaceIsWrittenInFull(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(account("shop"), account("bank", "allow subscribe topic shop%eu.*"))
		shop, bank := r.signIn("shop"), r.signIn("bank")
		shop.store("shop%eu.orders", "a")
		shop.store("shop%europe", "b")
		equal(r, "by a rule with a dot", bank.read(fetchFrom("shop%eu.orders", 0, 0)), "a")
		equal(r, "beyond it", bank.read(fetchFrom("shop%europe", 0, 0)), "error 29")
		equal(r, "listed", len(bank.metadata(false).Topics), 1)
	})
}

func TestPlain(t *testing.T) {
	run(t, func(r *rig) {
		r.signIn("anyone").store("orders", "while there are no accounts")
		r.GiveAccounts(account("shop"))
		for token, cause := range map[string]string{
			"\x00key-shop\x00wrong": "its secret is wrong", "\x00nobody\x00hush-shop": "its secret is wrong",
			"key-root\x00key-shop\x00hush-shop": "authorization id", "key-shop": "zero byte",
		} {
			c := r.connect()
			c.choose("PLAIN")
			result := c.say(token)
			refuses(r, result.ErrorCode, result.ErrorMessage, 58, cause)
			equal(r, "closed", c.hangsUp(), true)
		}
		equal(r, "an unknown mechanism", r.connect().choose("GSSAPI"), 33)
		equal(r, "no handshake", r.connect().say("\x00key-shop\x00hush-shop").ErrorCode, 34)
		equal(r, "a second account", r.signIn("shop").choose("PLAIN"), 34)

		old, token := r.connect(), "\x00key-shop\x00hush-shop"
		ask[*kmsg.SASLHandshakeResponse](old, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
		_, _ = old.socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
		equal(r, "the answer to a bare token", len(<-old.replies), 0)
		old.store("shop%orders", "a")

		newConn(r.T, tls.Client(r.socket(), &tls.Config{InsecureSkipVerify: true})).signIn("shop").store("shop%orders", "by TLS")
	})
}

func TestScram(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.choose("SCRAM-SHA-256")
		result := c.say("n,,n=key-shop,r=abc")
		refuses(r, result.ErrorCode, result.ErrorMessage, 58, "has no accounts")
		r.GiveAccounts(account("shop"))
		for mechanism, hash := range map[string]scram.HashGeneratorFcn{"SCRAM-SHA-256": scram.SHA256, "SCRAM-SHA-512": scram.SHA512} {
			begin := func(user, password string) (c *conn, talk *scram.ClientConversation, proof string) {
				client, _ := hash.NewClient(user, password, "")
				c, talk = r.connect(), client.NewConversation()
				c.choose(mechanism)
				first, _ := talk.Step("")
				proof, err := talk.Step(string(c.say(first).SASLAuthBytes))
				equal(r, "the challenge", err, nil)
				return c, talk, proof
			}
			c, talk, proof := begin("key-shop", "hush-shop")
			_, err := talk.Step(string(c.say(proof).SASLAuthBytes))
			equal(r, "the broker's proof", err == nil && talk.Valid(), true)
			c.store("shop%orders", "a")

			c, _, _ = begin("key-shop", "hush-shop")
			equal(r, "a replay", c.say(proof).ErrorCode, 58)
			for _, user := range []string{"key-root", "nobody"} {
				c, _, proof = begin(user, "hush-shop")
				result := c.say(proof)
				refuses(r, result.ErrorCode, result.ErrorMessage, 58, "its secret is wrong")
				equal(r, "what it is told", len(result.SASLAuthBytes), 0)
			}
		}
	})
}

func TestAChangeOfAccountsReachesOpenConnections(t *testing.T) {
	run(t, func(r *rig) {
		early, reader, legacy := r.connect(), account("reader", "allow subscribe topic t"), account("legacy", "allow all topic t")
		early.store("t", "a")
		r.GiveAccounts(reader)
		equal(r, "from before there were accounts", early.hangsUp(), true)

		c := r.signIn("reader")
		waiting := c.start(fetchFrom("t", time.Hour, 1))[0]
		equal(r, "silent", c.isSilent(), true)
		reader.Rules = nil
		r.GiveAccounts(reader)
		equal(r, "at once", c.isSilent(), false)
		equal(r, "a parked fetch", c.fetchedValues(waiting), "error 29")
		reader.Keys[0].Disabled = true
		legacy.Unsigned = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		r.GiveAccounts(reader, legacy)
		equal(r, "a disabled key", c.hangsUp(), true)
		r.connect().store("t", strings.Repeat("unsigned, from a range that has an account", 1000))
	})
}

func TestAProducerOverItsRateIsSlowed(t *testing.T) {
	run(t, func(r *rig) {
		shop := account("shop")
		shop.Rate.Messages = 2
		r.GiveAccounts(shop)
		c, began := r.signIn("shop"), time.Now()
		for i := range 6 {
			equal(r, "offset", c.store("shop%orders", "a", "b"), int64(2*i))
		}
		equal(r, fmt.Sprint("12 records in ", time.Since(began)), time.Since(began) >= 4*time.Second, true)
		c.store("shop%orders", make([]string, 100)...)
		equal(r, "far over", c.tryProduce(produceValues("shop%orders", 0, "a")).ErrorCode, 7)
	})
}

// Clients give up for good after an error code in SASL, and try again after a hang-up.
func TestAConnectionOverItsAccountsShareIsClosedWithoutAnAnswer(t *testing.T) {
	const limit, share = 10, 8
	run(t, func(r *rig) {
		r.GiveAccounts(account("shop"), account("bank"))
		first := r.signIn("shop")
		for range share - 1 {
			r.signIn("shop")
		}
		over := r.connect()
		over.choose("PLAIN")
		over.start(plainToken("key-shop", "hush-shop"))
		equal(r, "closed", over.hangsUp(), true)
		equal(r, "counted", r.hasMetric(`apogee_refused_total{limit="account-connections"} 1`), true)
		first.socket.Close()
		time.Sleep(time.Second)
		r.signIn("shop")
		r.signIn("bank")
	}, func(c *server.Config) { c.MaxConnections = limit })
}
