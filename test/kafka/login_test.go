package kafka

import (
	"crypto/tls"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/sim/authority"
)

const (
	plain    = "PLAIN"
	scram256 = "SCRAM-SHA-256"
	scram512 = "SCRAM-SHA-512"

	accessKey, secretKey = "app", "a secret, of=32 letters and more"
)

var mechanisms = []string{plain, scram256, scram512}

// login is SASL over TLS.
type login struct {
	mechanism, password string
	authority           *authority.Certificate
}

func (l *login) tls() *tls.Config { return &tls.Config{RootCAs: l.authority.Pool()} }

// serveSecured moves the stage to a broker that demands TLS and an account.
func (s *stage) serveSecured() {
	root := authority.New(s.T)
	server := root.Issue("broker")
	s.serveOwn("--tls-cert", server.CertFile, "--tls-key", server.KeyFile, "--tls-mode", "enforcing")
	content, err := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: []auth.Account{
		{Name: "root", Role: auth.RoleOperator, Keys: []auth.Key{{ID: accessKey, Secret: secretKey}}},
	}})
	require.NoError(s, err)
	file := filepath.Join(s.TempDir(), "accounts.json")
	require.NoError(s, os.WriteFile(file, content, 0o600))
	printed, err := s.apogee("account", "apply", file, "--tls-ca", root.CertFile)
	require.NoError(s, err, printed)
	s.login = &login{plain, secretKey, root}
}

func logsIn(s *stage, c stockClient) {
	s.serveSecured()
	s.createTopic(1)
	for i, mechanism := range mechanisms {
		s.login.mechanism, s.login.password = mechanism, "wrong"
		require.Regexp(s, "(?i)authentication", c.produce(s, "", numbered(-1, 1, "")), mechanism)
		s.login.password = secretKey
		require.NoError(s, c.produce(s, "", numbered(i, 1, "")), mechanism)
	}
	require.Equal(s, []string{"0", "1", "2"}, values(c.read(s, 0, len(mechanisms))))
}
