package main

import (
	"context"
	"time"

	"github.com/apache/rocketmq-client-go/v2/admin"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const adminTimeout = 5 * time.Second

// Admin has the few administrative calls that the Go client offers.
type Admin struct {
	broker string
	client admin.Admin
}

func openAdmin(config driver.Config) (*Admin, error) {
	client, err := admin.NewAdmin(admin.WithResolver(resolver(config)), admin.WithCredentials(credentials(config)), admin.WithTls(config.TLS))
	return &Admin{config.Broker, client}, err
}

func (a *Admin) PutTopic(topic driver.Topic, _ *driver.None) error {
	return a.client.CreateTopic(context.Background(), admin.WithBrokerAddrCreate(a.broker), admin.WithTopicCreate(topic.Name),
		admin.WithReadQueueNums(topic.Queues), admin.WithWriteQueueNums(topic.Queues))
}

func (a *Admin) DeleteTopic(name string, _ *driver.None) error {
	return a.client.DeleteTopic(context.Background(), admin.WithTopicDelete(name))
}

func (a *Admin) Topics(_ driver.None, names *[]string) error {
	list, err := a.client.FetchAllTopicList(context.Background())
	if err != nil {
		return err
	}
	*names = list.TopicList
	return nil
}

func (a *Admin) QueueCount(topic string, count *int) error {
	queues, err := a.client.FetchPublishMessageQueues(context.Background(), topic)
	*count = len(queues)
	return err
}

func (a *Admin) Groups(_ driver.None, groups *[]driver.Group) error {
	all, err := a.client.GetAllSubscriptionGroup(context.Background(), a.broker, adminTimeout)
	if err != nil {
		return err
	}
	for _, group := range all.SubscriptionGroupTable {
		*groups = append(*groups, driver.Group{Name: group.GroupName, RetryLimit: group.RetryMaxTimes})
	}
	return nil
}

func (a *Admin) Close(driver.None, *driver.None) error { return a.client.Close() }
