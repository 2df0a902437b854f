// Package adminclient calls the admin API, for the command line and the console. A broker
// group answers only for itself, so whatever concerns a whole cluster is put together here.
package adminclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
)

const (
	dialPatience   = 5 * time.Second
	answerPatience = time.Minute
	// tokenLife allows for clocks that differ.
	tokenLife      = 15 * time.Minute
	maxAnswerSize  = 256 << 20
	maxRefusalSize = 8 << 20
)

// Client calls the API of one broker group.
type Client struct {
	// Broker is the group's name, if the client came from Brokers.
	Broker string
	// Addresses are HOST:PORT of the group's members. The first that takes a connection is asked.
	Addresses []string
	// Remoting has the addresses that the group's offset ids start with, if they are known.
	Remoting []string
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	// Transport, if set, carries the requests in place of Dial.
	Transport http.RoundTripper
	// Key, if set, signs the requests. Its secret is not sent.
	Key *auth.Key
	// Broken, if set, is why no request can be made.
	Broken error
}

// New returns a client of the server at HOST:PORT.
func New(address string) *Client {
	return &Client{Addresses: []string{address}, Dial: (&net.Dialer{Timeout: dialPatience}).DialContext}
}

// IsForeign reports whether the group is up and has no API, as Apache's brokers are.
func (c *Client) IsForeign() bool { return len(c.Addresses) == 0 && len(c.Remoting) > 0 }

// Get asks for a path below /api/v1/. The query may be nil.
func Get[Reply any](ctx context.Context, c *Client, path string, query url.Values) (Reply, error) {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return Call[Reply](ctx, c, http.MethodGet, path, nil)
}

// Call makes any request, with a body for JSON or nil.
func Call[Reply any](ctx context.Context, c *Client, method, path string, body any) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	answer, err := c.Open(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	defer answer.Close()
	if err := json.NewDecoder(io.LimitReader(answer, maxAnswerSize)).Decode(&reply); err != nil {
		return reply, fmt.Errorf("cannot read the answer to %s %s%s: %w", method, admin.Root, path, err)
	}
	return reply, nil
}

// Open is Call for an answer that is a stream, which may take as long as ctx allows.
func (c *Client) Open(ctx context.Context, method, path string, body any) (answer io.ReadCloser, err error) {
	if c.Broken != nil {
		return nil, c.Broken
	}
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	err = errors.New("no HTTP address is known for it")
	for _, address := range c.Addresses {
		answer, err = c.open(ctx, method, address, path, content)
		// Only a request that was never sent is safe to send elsewhere.
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return answer, err
}

func (c *Client) open(ctx context.Context, method, address, path string, content []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+admin.Root+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Key != nil {
		request.Header.Set("Authorization", "Bearer "+c.Key.Token(time.Now().Add(tokenLife)))
	}
	transport := c.Transport
	if transport == nil {
		// A connection that the server closes as it is used again would leave a change in doubt.
		transport = &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from a broker's HTTP port at %s: %w", address, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize))
	refusal := &admin.Refusal{Status: response.StatusCode}
	if json.Unmarshal(text, refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s answered %s: %.200s", address, response.Status, bytes.TrimSpace(text))
	}
	return nil, refusal
}
