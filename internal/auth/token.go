package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

var errTokenExpired = fmt.Errorf("%w: the request's token has expired; check the clocks of the client and the broker", ErrUnauthenticated)

// Token proves until a time that its maker knew a key's secret, and does not show it.
// Every broker that has the key accepts it, for as long as the key works.
func (k *Key) Token(until time.Time) string {
	claim := fmt.Sprintf("%s.%d", base64.RawURLEncoding.EncodeToString([]byte(k.ID)), until.Unix())
	mac := hmac.New(sha256.New, []byte(k.Secret))
	mac.Write([]byte("apogee token 1\n" + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// AuthenticateToken is Authenticate for the bearer of a token.
func (d *Directory) AuthenticateToken(token string, from netip.Addr) (*Caller, error) {
	// A part that cannot be read makes a token that differs from this one.
	encodedID, rest, _ := strings.Cut(token, ".")
	end, _, _ := strings.Cut(rest, ".")
	id, _ := base64.RawURLEncoding.DecodeString(encodedID)
	seconds, _ := strconv.ParseUint(end, 10, 40)
	until := time.Unix(int64(seconds), 0)

	c, err := d.Authenticate(string(id), from, func(secret string) bool {
		return hmac.Equal([]byte(token), []byte((&Key{ID: string(id), Secret: Secret(secret)}).Token(until)))
	})
	if err != nil || d.Open() {
		return c, err
	}
	if c.until = until; isPast(until) {
		return nil, errTokenExpired
	}
	return c, nil
}

// Password returns a verifier for a secret that was sent as it is.
func Password(given string) func(secret string) bool {
	return func(secret string) bool {
		a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
		return hmac.Equal(a[:], b[:])
	}
}
