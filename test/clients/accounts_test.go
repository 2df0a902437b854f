package clients

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/test/clients/driver"
)

const (
	longPatience = 90 * time.Second

	namespace = "shop"
	// Each account's access key is its name, and all have this secret.
	operatorKey, appKey, rivalKey, secret = "root", "app", "rival", "a secret, 秘密"
)

// addAccounts gives the broker an operator, a rival, and a sub-account that may use just the stage's topic and group.
func (s *stage) addAccounts() {
	account := func(name, key string, role auth.Role, namespace string, rules ...string) auth.Account {
		a := auth.Account{Name: name, Role: role, Namespace: namespace, Keys: []auth.Key{{ID: key, Secret: secret}}}
		for _, text := range rules {
			rule, err := auth.ParseRule(text)
			require.NoError(s, err)
			a.Rules = append(a.Rules, rule)
		}
		return a
	}
	content, err := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: []auth.Account{
		account(operatorKey, operatorKey, auth.RoleOperator, ""),
		account(rivalKey, rivalKey, auth.RoleMain, rivalKey),
		account(namespace, namespace, auth.RoleMain, namespace),
		account(namespace+":app", appKey, auth.RoleSub, "",
			fmt.Sprintf("allow publish,subscribe,create topic %s%%%s", namespace, s.topic),
			fmt.Sprintf("allow subscribe,create group %s%%%s*", namespace, s.group),
			// A client with a namespace puts it before the topic of replies too.
			fmt.Sprintf("allow publish,create topic %s%%DefaultCluster_REPLY_TOPIC", namespace)),
	}})
	require.NoError(s, err)
	file := filepath.Join(s.TempDir(), "accounts.json")
	require.NoError(s, os.WriteFile(file, content, 0o600))
	s.apogee("", "account", "apply", file)
}

func asApp(config driver.Config) driver.Config {
	config.Namespace, config.AccessKey, config.SecretKey = namespace, appKey, secret
	return config
}

func subAccountDoesAll(s *stage) {
	s.addAccounts()
	producer := s.producerWith(asApp(driver.Config{CheckOutcome: driver.Commit}))
	config := asApp(s.failing(1))
	config.SecurityToken = "which Apache's Go client does not sign"
	producer.sendBodies("first")
	config.FromFirst = true
	consumer := s.pushConsumer(config)
	producer.sendBodies("消息")
	producer.send(driver.Async, s.messages("async")...)
	producer.send(driver.OneWay, s.messages("one way")...)
	producer.transact(driver.Commit, s.messages("committed")...)
	producer.transact(driver.Unknown, s.messageWith("checked", apacheImmunity, "1"))
	all := []string{"消息", "async", "one way", "committed", "checked"}
	if s.client.has(batches) {
		producer.send(driver.Batch, s.messages("in a", "batch")...)
		all = append(all, "in a", "batch")
	}
	consumer.comesAcross(0, all...)
	producer.sendBodies(failingBody)
	consumer.comesAcross(1, failingBody)

	if s.client.has(requests) {
		requester, done := s.producerWith(asApp(driver.Config{})), make(chan error, 1)
		go func() { done <- requester.try("Request", s.messages("ping")[0], new(string)) }()
		producer.tell("Reply", driver.Reply{To: consumer.comesAcross(0, "ping").Message, Body: "pong"})
		require.NoError(s, <-done)
	}
	if s.client.has(messageQueries) {
		sent := producer.sendBodies("sought")[0]
		admin := s.open("Admin", driver.Config{AccessKey: appKey, SecretKey: secret})
		for _, query := range []driver.Query{{ID: sent.ID}, {OffsetID: sent.OffsetID}} {
			query.Topic = namespace + "%" + s.topic
			require.Equal(s, []string{"sought"}, bodiesOf(ask[[]driver.Delivery](admin, "Find", query)))
		}
	}
}

// comesAcross waits until each of the bodies has come after so many retries, whatever else does, and returns the last.
func (c *consumer) comesAcross(retries int, bodies ...string) (last driver.Delivery) {
	c.Helper()
	for deadline := time.Now().Add(longPatience); len(bodies) > 0; {
		require.True(c, time.Now().Before(deadline), "after %v the consumer lacks %q", longPatience, bodies)
		for _, d := range c.poll() {
			if i := slices.Index(bodies, d.Message.Body); i >= 0 && d.Retries == retries {
				last, bodies = d, slices.Delete(bodies, i, i+1)
			}
		}
	}
	return last
}

// awaitTrace waits until the client's own trace of the topic is stored.
func (s *stage) awaitTrace() {
	operator, err := client.New(s.nameServer, client.WithCredentials(operatorKey, secret),
		client.WithTLS(&tls.Config{InsecureSkipVerify: true})) // The broker has signed its own certificate.
	require.NoError(s, err)
	defer operator.Close()
	ctx, cancel := context.WithTimeout(s.Context(), longPatience)
	defer cancel()
	reader, err := operator.NewReader(ctx, client.ReaderConfig{
		Subscriptions: []client.Subscription{{Topic: "RMQ_SYS_TRACE_TOPIC"}, {Topic: "rmq_sys_TRACE_DATA_local"}}, Start: client.FromStart(),
	})
	require.NoError(s, err)
	for trace, err := range reader.All(ctx) {
		if require.NoError(s, err); strings.Contains(string(trace.Body), s.topic) {
			return
		}
	}
}

func strangersAreRefused(s *stage) {
	s.addAccounts()
	s.producerWith(asApp(driver.Config{})).sendBodies("accepted")
	for _, stranger := range []driver.Config{{}, {AccessKey: appKey, SecretKey: "a wrong secret"}, {AccessKey: rivalKey, SecretKey: secret}} {
		stranger.Namespace = namespace
		require.Error(s, s.producerWith(stranger).trySend(driver.Sync, s.messages("refused")...), stranger.AccessKey)
	}
}

// signedOverTLS has a process of its own, since TLS, the encoding, the zone and the place
// for traces are settings of a whole process.
func signedOverTLS(s *stage) {
	s.addAccounts()
	s.restartBroker("--tls-mode", "enforcing")
	s.driver = s.client.startDriver(s.T, "JAVA_TOOL_OPTIONS=-Dtls.enable=true",
		"ROCKETMQ_SERIALIZE_TYPE=ROCKETMQ", "ROCKETMQ_ZONE=east", "ROCKETMQ_ZONE_MODE=false")
	producer := s.producerWith(asApp(driver.Config{TLS: true, Trace: true}))
	producer.sendBodies("first")
	config := asApp(s.subscription())
	config.TLS, config.Orderly, config.FromFirst = true, true, true
	consumer := s.pushConsumer(config)
	producer.sendBodies("second")
	consumer.comesAcross(0, "second")
	s.awaitTrace()
}
