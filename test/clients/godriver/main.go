// Godriver drives Apache's Go client as package driver describes.
//
// It is a process of its own because that client has data races, which would
// fail any test that is built with the race detector.
package main

import (
	"io"
	"log"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func main() {
	rlog.SetLogLevel("warn")
	if err := rpc.Register(Driver{}); err != nil {
		log.Fatal(err)
	}
	jsonrpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}

// Driver opens clients and serves each under its name.
type Driver struct{}

func (Driver) OpenProducer(c driver.Config, _ *driver.None) error { return serve(c, openProducer) }

func (Driver) OpenPushConsumer(c driver.Config, _ *driver.None) error {
	return serve(c, openPushConsumer)
}

func (Driver) OpenLitePullConsumer(c driver.Config, _ *driver.None) error {
	return serve(c, openPullConsumer)
}

func (Driver) OpenPullConsumer(c driver.Config, _ *driver.None) error {
	return serve(c, openPullConsumer)
}

func (Driver) OpenAdmin(c driver.Config, _ *driver.None) error { return serve(c, openAdmin) }

func serve[Client any](config driver.Config, open func(driver.Config) (Client, error)) error {
	client, err := open(config)
	if err != nil {
		return err
	}
	return rpc.RegisterName(config.Name, client)
}

func credentials(config driver.Config) primitive.Credentials {
	return primitive.Credentials{AccessKey: config.AccessKey, SecretKey: config.SecretKey, SecurityToken: config.SecurityToken}
}

func resolver(config driver.Config) primitive.NsResolver {
	return primitive.NewPassthroughResolver(strings.Split(config.NameServer, ";"))
}
