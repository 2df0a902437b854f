package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

// change makes one change on broker groups, and says what each of them did.
func (f *clusterFlags) change(ctx context.Context, out *streams, brokers []*adminclient.Client, subject, method, path string, body any) error {
	answers, err := adminclient.ChangeAll(ctx, brokers, method, path, body)
	return errors.Join(f.printResults(out, subject, answers), err)
}

func (f *clusterFlags) printResults(out *streams, subject string, answers []adminclient.Answer[admin.Done]) (err error) {
	for _, answer := range answers {
		if f.JSON {
			err = errors.Join(err, printJSON(out.stdout, map[string]string{"broker": answer.Broker, "result": answer.Value.Result}))
		} else {
			err = errors.Join(err, printLine(out.stdout, "%s: %s on %s", subject, answer.Value.Result, answer.Broker))
		}
	}
	return err
}

// survey asks all broker groups about a thing that is to be changed. It fails if
// one of them does not answer, so that a change is not begun that cannot be finished.
func survey[T any](ctx context.Context, f *clusterFlags, path string, query url.Values) (brokers []*adminclient.Client, found []adminclient.Answer[T], err error) {
	if brokers, err = f.brokers(ctx); err != nil {
		return nil, nil, err
	}
	found, err = adminclient.GetAll[T](ctx, brokers, path, query)
	if err != nil && len(found) > 0 {
		err = fmt.Errorf("%w\nnothing was changed; to act on one broker group alone, add --broker", err)
	}
	return brokers, found, err
}
