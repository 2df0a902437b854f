//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

// consoleWay has no peer: RocketMQ's dashboard is a separate program.
var consoleWay = &way{id: "console", name: "Console", byHand: true, ours: trials{
	sendSync: consoleSends(""), sendTimed: consoleSends(delay.String()),
	lookup: onSought(func(ctx context.Context, t turn, topic, key string) error {
		return t.visit(ctx, http.MethodGet, "/messages", url.Values{"topic": {topic}, "key": {key}}, messageLink)
	}),
	trace: onSought(func(ctx context.Context, t turn, _, id string) error {
		return t.visit(ctx, http.MethodGet, "/search", url.Values{"q": {id}}, messageLink)
	}),
}}

const messageLink = "/messages/" + harness.BrokerName + "/"

// consoleSends includes the page of the message, to which the form leads.
func consoleSends(after string) trial {
	return counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		form := url.Values{"body": {textBody}, "delay": {after}, "broker": {harness.BrokerName}}
		return t.byHand(ctx, 1, func(ctx context.Context) error {
			return t.visit(ctx, http.MethodPost, "/topics/"+topic.Name()+"/send", form, messageLink)
		})
	})
}

// visit fails unless the page has the wanted text.
func (t turn) visit(ctx context.Context, method, path string, form url.Values, wanted string) error {
	address, body := "http://"+t.HTTP+path, form.Encode()
	if method == http.MethodGet {
		address, body = address+"?"+body, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(page, []byte(wanted))) {
		err = fmt.Errorf("%s answers %s, without %q", path, response.Status, wanted)
	}
	return err
}
