package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Token proves until a time that its maker knew a key's secret, and does not show it.
// Every broker that has the key accepts it, for as long as the key works.
func (k *Key) Token(until time.Time) string {
	claim := fmt.Sprintf("%s.%d", base64.RawURLEncoding.EncodeToString([]byte(k.ID)), until.Unix())
	mac := hmac.New(sha256.New, []byte(k.Secret))
	mac.Write([]byte("apogee token 1\n" + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Token is what a token claims.
type Token struct {
	AccessKey string
	Until     time.Time
	text      string
}

// ParseToken never fails, since Verify refuses what cannot be read.
func ParseToken(text string) Token {
	encodedID, rest, _ := strings.Cut(text, ".")
	end, _, _ := strings.Cut(rest, ".")
	id, _ := base64.RawURLEncoding.DecodeString(encodedID)
	seconds, _ := strconv.ParseUint(end, 10, 40)
	return Token{string(id), time.Unix(int64(seconds), 0), text}
}

// Verify reports whether the token was made with a secret.
func (t Token) Verify(secret string) bool {
	return hmac.Equal([]byte(t.text), []byte((&Key{ID: t.AccessKey, Secret: Secret(secret)}).Token(t.Until)))
}

// Password returns a verifier for a secret that was sent as it is.
func Password(given string) func(secret string) bool {
	return func(secret string) bool {
		a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
		return hmac.Equal(a[:], b[:])
	}
}
