package kafka

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
	"sync"

	"github.com/apogeemq/apogee/internal/auth"
)

// scramIterations is the least that Kafka's clients accept.
const scramIterations = 4096

var (
	// saltKey gives each name a steady salt, whether or not it is an access key.
	saltKey = sync.OnceValue(rand.Text)

	scramEscapes = strings.NewReplacer("=2C", ",", "=3D", "=")
	encode64     = base64.StdEncoding.EncodeToString

	errNotSCRAM = errors.New("the token is not SCRAM's, or asks for channel binding, which is not offered")
)

// scram is the server's side of RFC 5802. Libraries want the keys before the proof has
// come, where the broker lends a secret only to check one. They also refuse the nonce
// of librdkafka before 2.6.1.
type scram struct {
	hash func() hash.Hash

	user, nonce string
	salt        []byte
	// binding is the header of the first token, which the last one repeats.
	binding string
	// said is the conversation so far, which both sides sign.
	said string
}

func (c *scram) step(s *session, token string) (string, *auth.Caller, error) {
	if s.broker.Accounts().Open() {
		return "", nil, errors.New("this broker has no accounts, so it cannot prove that it knows your password, as SCRAM demands; connect without SASL, or see `apogee account init`")
	}
	if c.said == "" {
		challenge, err := c.challenge(token)
		return challenge, nil, err
	}
	return c.conclude(s, token)
}

func (c *scram) challenge(token string) (string, error) {
	parts := strings.SplitN(token, ",", 5)
	if len(parts) < 4 || parts[0] != "n" && parts[0] != "y" || !strings.HasPrefix(parts[2], "n=") || !strings.HasPrefix(parts[3], "r=") {
		return "", errNotSCRAM
	}
	name := parts[2][2:]
	if parts[1] != "" && parts[1] != "a="+name {
		return "", errOtherUser
	}
	c.user, c.nonce, c.binding = scramEscapes.Replace(name), parts[3][2:]+rand.Text(), parts[0]+","+parts[1]+","
	c.salt = c.sign([]byte(saltKey()), c.user)[:24]
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", c.nonce, encode64(c.salt), scramIterations)
	c.said = token[len(c.binding):] + "," + challenge
	return challenge, nil
}

func (c *scram) conclude(s *session, token string) (string, *auth.Caller, error) {
	signed, encoded, _ := strings.Cut(token, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	parts := strings.SplitN(signed, ",", 3)
	if err != nil || len(proof) != c.hash().Size() || len(parts) < 2 || parts[0] != "c="+encode64([]byte(c.binding)) ||
		!strings.HasPrefix(parts[1], "r=") || !strings.HasSuffix(parts[1], c.nonce) {
		return "", nil, errNotSCRAM
	}
	said := c.said + "," + signed
	var signature []byte
	caller, err := s.broker.Authenticate(c.user, s.conn.Remote.Addr(), func(secret string) bool {
		salted, err := pbkdf2.Key(c.hash, secret, c.salt, scramIterations, len(proof))
		if err != nil {
			return false
		}
		key, stored := c.sign(salted, "Client Key"), c.hash()
		stored.Write(key)
		subtle.XORBytes(key, key, c.sign(stored.Sum(nil), said))
		signature = c.sign(c.sign(salted, "Server Key"), said)
		return hmac.Equal(key, proof)
	})
	return "v=" + encode64(signature), caller, err
}

func (c *scram) sign(key []byte, text string) []byte {
	mac := hmac.New(c.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
