package console

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
)

// inProcess hands the console's calls to the admin API as if the browser had made them,
// so that address ranges and the audit log see its address, and the guard its Host.
type inProcess struct {
	config       *Config
	remote, host string
}

func (p inProcess) RoundTrip(out *http.Request) (response *http.Response, err error) {
	// Calls run in goroutines of their own, where net/http does not catch a panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the answer broke off: %v", cause)
			if abort, _ := cause.(error); !errors.Is(abort, http.ErrAbortHandler) {
				p.config.Log.Error("the admin API has panicked", "cause", cause, "stack", string(debug.Stack()))
			}
		}
	}()
	if err := out.Context().Err(); err != nil {
		return nil, err
	}
	in := out.Clone(out.Context())
	in.RemoteAddr, in.Host, in.RequestURI = p.remote, p.host, out.URL.RequestURI()
	in.URL.Scheme, in.URL.Host = "", ""
	w := &recorder{header: http.Header{}, status: http.StatusOK}
	p.config.API.ServeHTTP(w, in)
	return &http.Response{StatusCode: w.status, Status: http.StatusText(w.status), Header: w.header, Body: io.NopCloser(&w.Buffer)}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }
