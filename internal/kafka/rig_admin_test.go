package kafka_test

import (
	"context"
	"net"
	"net/http"
	"net/netip"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) dialAddress(_ context.Context, _, address string) (net.Conn, error) {
	return r.network.Dial(netip.MustParseAddrPort(address))
}

// api returns a client of the admin API, as root.
func (r *rig) api() *adminclient.Client {
	return &adminclient.Client{Broker: "broker-a", Addresses: []string{r.server.Addresses().HTTP.String()}, Dial: r.dialAddress, Key: &account("root").Keys[0]}
}

func (r *rig) post(path string, body any) error {
	_, err := adminclient.Call[any](r.Context(), r.api(), http.MethodPost, path, body)
	return err
}

func get[Reply any](r *rig, path ...string) Reply {
	r.Helper()
	reply, err := adminclient.Get[Reply](r.Context(), r.api(), admin.Path(path...), nil)
	r.must(err)
	return reply
}

// classicClient returns a RocketMQ client, which the test must close.
func (r *rig) classicClient() *client.Client {
	r.Helper()
	c, err := client.New(r.server.Addresses().NameServer.String(), client.WithDialer(r.dialAddress))
	r.must(err)
	return c
}
