package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

var errNoPage = say("There is no such page.")

// trouble is an error as a page shows it.
type trouble struct {
	status int
	// Summary is in the visitor's language. Detail is the broker's own words.
	Summary, Detail string
}

var summaries = []struct {
	kind    error
	summary phrase
}{
	{auth.ErrUnauthenticated, say("The broker does not accept this key and secret.")},
	{auth.ErrDenied, say("Your account has no right to that.")},
	{auth.ErrThrottled, say("Your account is over its rate. Try again in a moment.")},
	{access.ErrInDoubt, say("The change may or may not have been made. Look before you repeat it.")},
	{access.ErrNoAccount, say("There is no such account.")},
	{broker.ErrForbidden, say("That is not allowed.")},
	{broker.ErrNoTopic, say("There is no such topic.")},
	{broker.ErrNoGroup, say("There is no such group.")},
	{broker.ErrNoQueue, say("There is no such queue.")},
	{broker.ErrNoMessage, say("There is no such message. It may have expired.")},
	{broker.ErrInvalid, say("The broker does not accept that.")},
	{broker.ErrIllegalMessage, say("The broker does not accept this message.")},
	{broker.ErrSearchTooWide, say("The search is too wide. Narrow its times.")},
	{broker.ErrTooLate, say("It is too late for that.")},
	{broker.ErrExists, say("That exists already.")},
	{broker.ErrLimit, say("A limit has been reached.")},
	{broker.ErrQuotaFull, say("There is no room for more held messages.")},
	{broker.ErrDiskFull, say("The disk is full.")},
	{broker.ErrUnavailable, say("The broker cannot answer just now. Try again in a moment.")},
	{context.DeadlineExceeded, say("The broker took too long to answer.")},
}

func (v *visit) describe(err error) *trouble {
	if own, ok := errors.AsType[phrase](err); ok {
		return &trouble{status: http.StatusBadRequest, Summary: v.Language.tell(own)}
	}
	t := &trouble{http.StatusBadGateway, v.Language.tell(say("A broker did not answer, or has failed.")), err.Error()}
	if refusal, ok := errors.AsType[*admin.Refusal](err); ok {
		if t.status = refusal.Status; t.status == http.StatusServiceUnavailable { // A broker that is starting gives no code.
			err = errors.Join(err, broker.ErrUnavailable)
		}
	}
	for _, s := range summaries {
		if errors.Is(err, s.kind) {
			t.Summary = v.Language.tell(s.summary)
			break
		}
	}
	return t
}

// fail shows a page that has nothing but the trouble.
func (v *visit) fail(err error) {
	if errors.Is(err, errSignedOut) {
		_ = v.redirect(link("/sign-in", url.Values{"back": {v.Back()}}))
		return
	}
	v.refuse(err)
	v.Broken = true
	if err := v.render("trouble", say("Something went wrong"), nil); err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
	}
}

// Back is where to return to after signing in or changing a preference.
func (v *visit) Back() string {
	if v.r.Method == http.MethodGet {
		return v.Here()
	}
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return "/"
	}
	return local(from.RequestURI())
}

func noSuchPage(v *visit) error {
	v.Failure = &trouble{status: http.StatusNotFound, Summary: v.Language.tell(errNoPage)}
	return errNoPage
}

// refuse shows an error above the form that caused it.
func (v *visit) refuse(err error) {
	if err != nil && v.Failure == nil {
		v.Failure = v.describe(err)
	}
}
