package kafka

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
)

// exchange takes a client's next token. It returns the answer, and at last who the client is.
type exchange func(s *session, token string) (answer string, proven *auth.Caller, err error)

// The user's name is an access key, and the password its secret.
var mechanisms = map[string]func() exchange{
	"PLAIN":         func() exchange { return plain },
	"SCRAM-SHA-256": func() exchange { return (&scram{hash: sha256.New}).step },
	"SCRAM-SHA-512": func() exchange { return (&scram{hash: sha512.New}).step },
}

var errOtherUser = errors.New("the authorization id must be empty, or the user's name")

func plain(s *session, token string) (string, *auth.Caller, error) {
	parts := strings.Split(token, "\x00")
	if len(parts) != 3 {
		return "", nil, errors.New("PLAIN takes an authorization id, a user and a password, with a zero byte between them")
	}
	if parts[0] != "" && parts[0] != parts[1] {
		return "", nil, errOtherUser
	}
	caller, err := s.broker.Authenticate(parts[1], s.conn.Remote.Addr(), auth.Password(parts[2]))
	return "", caller, err
}

func (s *session) handshake(request *kmsg.SASLHandshakeRequest) {
	response := kmsg.NewPtrSASLHandshakeResponse()
	response.SupportedMechanisms = slices.Sorted(maps.Keys(mechanisms))
	switch id, begin := &s.identity, mechanisms[request.Mechanism]; {
	case id.exchange != nil || id.admitted.Load() != nil:
		response.ErrorCode = illegalSASLState
	case begin == nil:
		response.ErrorCode = unsupportedSASLMechanism
	default:
		id.exchange, id.bareTokens = begin(), request.Version == 0
	}
	s.reply(response)
}

func (s *session) authenticate(request *kmsg.SASLAuthenticateRequest) {
	response := kmsg.NewPtrSASLAuthenticateResponse()
	answer, err := s.takeToken(request.SASLAuthBytes)
	// Clients give up for good after any error code here, but try again after a hang-up.
	if errors.Is(err, door.ErrFull) {
		s.refusal = err
		return
	}
	response.SASLAuthBytes = []byte(answer)
	response.ErrorCode, response.ErrorMessage = s.explain(err)
	if s.reply(response); err != nil {
		s.refusal = err
	}
}

// takeBareToken is for the oldest clients, who can be told of a failure only by the end of the connection.
func (s *session) takeBareToken(token []byte) error {
	answer, err := s.takeToken(token)
	if err == nil {
		s.conn.Reply(func(dst []byte) []byte {
			return append(binary.BigEndian.AppendUint32(dst, uint32(len(answer))), answer...)
		})
	}
	return err
}

func (s *session) takeToken(token []byte) (string, error) {
	id := &s.identity
	if id.exchange == nil {
		return "", coded{illegalSASLState, errors.New("SASL begins with a handshake, and happens once on a connection")}
	}
	answer, proven, err := id.exchange(s, string(token))
	if err == nil && proven != nil {
		id.exchange, id.bareTokens = nil, false
		err = s.admitAs(proven)
	}
	if err != nil {
		return "", coded{saslAuthenticationFailed, fmt.Errorf("SASL failed: %w", err)}
	}
	return answer, nil
}
