package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
)

type httpReply struct {
	StatusCode int
	body       []byte
}

// http calls the API, with headers given as names and values.
func (r *rig) http(method, path string, headers ...string) httpReply {
	r.Helper()
	return r.httpWith("", method, path, headers...)
}

func (r *rig) post(path, body string) {
	r.Helper()
	if reply := r.httpWith(body, http.MethodPost, path, "Content-Type", "application/json"); reply.StatusCode >= http.StatusMultipleChoices {
		r.Fatalf("%d %s", reply.StatusCode, reply.body)
	}
}

func (r *rig) httpWith(content, method, path string, headers ...string) httpReply {
	r.Helper()
	address := r.Server.Addresses().HTTP
	q, err := http.NewRequest(method, "http://"+address.String()+apiPath(path), strings.NewReader(content))
	if err != nil {
		r.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		q.Header.Set(headers[i], headers[i+1])
	}
	q.Host = q.Header.Get("Host")
	reply, err := (&http.Transport{DialContext: r.Dial, DisableKeepAlives: true}).RoundTrip(q)
	if err != nil {
		r.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return httpReply{reply.StatusCode, body}
}

// apiPath leaves alone a path that starts at the root.
func apiPath(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/api/v1/" + path
}

type listing struct {
	Next     string
	Messages []struct {
		ID  string
		Due time.Time
	}
}

func (r *rig) list(path string) (l listing) {
	r.Helper()
	reply := r.http(http.MethodGet, path)
	if err := json.Unmarshal(reply.body, &l); err != nil || reply.StatusCode != http.StatusOK {
		r.Fatalf("%d %s: %v", reply.StatusCode, reply.body, err)
	}
	return l
}

func (l listing) ids() string {
	var ids []string
	for _, m := range l.Messages {
		ids = append(ids, m.ID)
	}
	return strings.Join(ids, " ")
}
