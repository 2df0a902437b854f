package auth_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
)

func TestGuessesAtAShortSecretAreSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		strong := auth.Account{Name: "strong", Role: auth.RoleMain, Keys: []auth.Key{auth.NewKey()}}
		d := auth.NewDirectory(bank, strong)
		// guess returns how many of 1,000 tries were held against the secret.
		guess := func(a auth.Account, from func(i int) netip.Addr) (tried int) {
			for i := range 1000 {
				_, _ = d.Authenticate(a.Keys[0].ID, from(i), func(secret string) bool {
					if secret == string(a.Keys[0].Secret) {
						tried++
					}
					return false
				})
			}
			return tried
		}
		expect := func(what string, got, want int) {
			t.Helper()
			if got != want {
				t.Errorf("%s: %d tries, want %d", what, got, want)
			}
		}
		stranger := func(int) netip.Addr { return outside }
		expect("at first", guess(bank, stranger), 10)
		time.Sleep(3 * time.Second)
		expect("3 s later", guess(bank, stranger), 3)
		expect("a generated secret", guess(strong, stranger), 1000)
		expect("one IPv6 network", guess(bank, func(i int) netip.Addr { return netip.AddrFrom16([16]byte{0: 0xfd, 15: byte(i)}) }), 10)

		signIn(t, d, bank, inside)
		expect("many addresses", guess(bank, func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 9, byte(i >> 8), byte(i)}) }), 62+10)
		expect("a known address", guess(bank, func(int) netip.Addr { return inside }), 1000)
		time.Sleep(time.Second)
		signIn(t, d, bank, outside)
	})
}
