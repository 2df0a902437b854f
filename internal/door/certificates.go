package door

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

type authorities = *x509.CertPool

func (k *Keeper) loadCertificates() (err error) {
	c := &k.config
	if c.CAFile != "" {
		if k.authorities, err = watch(c.Log, parseAuthorities, c.CAFile); err != nil {
			return err
		}
	}
	if c.CertFile == "" {
		k.certificate = sync.OnceValues(makeCertificate)
		return nil
	}
	pair, err := watch(c.Log, parsePair, c.CertFile, c.KeyFile)
	k.certificate = func() (*tls.Certificate, error) { return pair.get(), nil }
	return err
}

func parsePair(contents [][]byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	return &pair, err
}

func parseAuthorities(contents [][]byte) (authorities, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(contents[0]) {
		return nil, errors.New("it holds no certificate in PEM form")
	}
	return pool, nil
}

// makeCertificate serves the stock clients that use TLS by default and verify nothing.
func makeCertificate() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return selfSigned(key)
}

func selfSigned(key crypto.Signer) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Apogee"},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(10, 0, 0),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// serverConfig chooses by the client's hello. It resumes no sessions, which would
// outlast the removal of a secret or an authority.
func (k *Keeper) serverConfig(port *Port) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.ContainsFunc(hello.SupportedProtos, isMemberProtocol) {
			if k.membership == nil {
				return nil, errNoMembership
			}
			return k.membership().config(protocolMember, protocolOnBehalf), nil
		}
		certificate, err := k.certificate()
		if err != nil {
			return nil, err
		}
		config := &tls.Config{Certificates: []tls.Certificate{*certificate}, SessionTicketsDisabled: true}
		if slices.Contains(hello.SupportedProtos, port.Protocol) {
			config.NextProtos = []string{port.Protocol}
		}
		if k.config.Mode == Mutual {
			// A client without one is refused afterwards, in words that it can show.
			config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, k.authorities.get()
		}
		return config, nil
	}}
}
