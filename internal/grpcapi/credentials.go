package grpcapi

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
)

const (
	signatureScheme = "MQv2-HMAC-SHA1"

	dateLayout = "20060102T150405Z"
	// signatureLife is long because clients write their local time without saying so.
	signatureLife = 24 * time.Hour
	// A date that seems older than this is of another calendar.
	otherCalendar = 100 * 365 * 24 * time.Hour
)

var errAuthorization = fmt.Errorf("%w: the header %s must be %s Credential=KEY, SignedHeaders=%s, Signature=HEX",
	auth.ErrUnauthenticated, headerAuthorization, signatureScheme, headerDate)

// credentials are what the authorization header claims.
type credentials struct {
	accessKey string // Empty if the client has none.
	signature []byte
}

func parseAuthorization(value string) (c credentials, err error) {
	if value == "" {
		return c, nil
	}
	fields, ok := strings.CutPrefix(value, signatureScheme+" ")
	if !ok {
		return c, errAuthorization
	}
	for field := range strings.SplitSeq(fields, ",") {
		switch name, content, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Credential":
			c.accessKey, _, _ = strings.Cut(content, "/") // Some clients add a region and a service.
		case "Signature":
			if c.signature, err = hex.DecodeString(content); err != nil {
				return credentials{}, errAuthorization
			}
		}
	}
	return c, nil
}

// signs checks the signature, which covers only the date.
func (c credentials) signs(date, secret string) bool {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(date))
	return hmac.Equal(mac.Sum(nil), c.signature)
}

// checkDate ends the use of an overheard signature. Clients write dates in several
// forms. One that cannot be read passes, since only the key's holder chooses the form.
func checkDate(date string, now time.Time) error {
	// A Remoting request is signed with the same secret, and its text must not pass for a date.
	if date == "" || strings.Trim(date, "0123456789TZ:+-. ") != "" {
		return fmt.Errorf("%w: the header %s must be a date such as %s", auth.ErrUnauthenticated, headerDate, dateLayout)
	}
	if signed, err := time.Parse(dateLayout, date); err == nil && now.Sub(signed) > signatureLife && now.Sub(signed) < otherCalendar {
		return fmt.Errorf("%w: the call was signed at %s, over a day before the broker's %s; set both clocks",
			auth.ErrUnauthenticated, date, now.UTC().Format(dateLayout))
	}
	return nil
}

// signedCaller spares a client's calls within one second the same check.
type signedCaller struct {
	authorization, date string
	caller              *auth.Caller
	checked             time.Time
}

// authenticate finds out who calls. Broker.Allow judges whether that one still counts.
func (c *call) authenticate() (*auth.Caller, error) {
	if c.Broker.Accounts().Open() {
		return c.conn.unsigned, nil
	}
	authorization, date := header(c.ctx, headerAuthorization), header(c.ctx, headerDate)
	if last := c.client.signed.Load(); last != nil && last.authorization == authorization && last.date == date && time.Since(last.checked) < time.Minute {
		return last.caller, nil
	}
	claimed, err := parseAuthorization(authorization)
	if err != nil || claimed.accessKey == "" {
		return c.conn.unsigned, err
	}
	now := time.Now()
	if err := checkDate(date, now); err != nil {
		return nil, err
	}
	caller, err := c.Broker.Authenticate(claimed.accessKey, c.conn.remote.Addr(), func(secret string) bool { return claimed.signs(date, secret) })
	if err == nil && caller.AccessKey() != "" {
		c.client.signed.Store(&signedCaller{authorization, date, caller, now})
	}
	return caller, err
}
