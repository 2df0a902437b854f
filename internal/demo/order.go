package demo

import (
	"encoding/json"
	"strconv"

	"github.com/apogeemq/apogee/client"
)

const (
	firstOrder    = 1001
	poisonedOrder = 1003
	// PoisonedKey is the key of the one order that the warehouse cannot pack.
	PoisonedKey = "order-1003"
)

// order is the body of every message. All about it follows from its number, so the shop remembers nothing.
type order struct {
	Number  int    `json:"order"`
	Article string `json:"article"`
	Total   int    `json:"total"`
	City    string `json:"city"`
}

func newOrder(number int) order {
	articles, cities := []string{"green tea", "kettle", "four cups", "tea filter"}, []string{"Hangzhou", "上海", "Berlin", "São Paulo", "深圳"}
	o := order{number, articles[number%len(articles)], 20 + number*37%600, cities[number%len(cities)]}
	if number == poisonedOrder {
		o.Article = "chocolate teapot"
	}
	return o
}

func orderIn(m *client.Delivery) (o order, err error) {
	err = json.Unmarshal(m.Body, &o)
	return o, err
}

// declined says that the bank refuses the payment, so that the order times out.
func (o order) declined() bool { return o.Number%10 == 7 }

// answerLost says that the checkout does not hear from the bank, so that the broker has to ask.
func (o order) answerLost() bool { return o.Number%25 == 5 }

func (o order) message(topic, tag string) client.Message {
	body, _ := json.Marshal(o)
	key := "order-" + strconv.Itoa(o.Number)
	m := client.Message{Topic: topic, Tag: tag, Keys: []string{key}, Body: body, Properties: map[string]string{"total": strconv.Itoa(o.Total)}}
	if topic == orders {
		m.OrderingKey = key
	}
	return m
}
