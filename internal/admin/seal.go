package admin

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"sync"
)

const sealMark = "~"

// sealer hides a cursor that stands at another account's message, since it would tell that one's time and position.
var sealer = sync.OnceValue(func() cipher.AEAD {
	key := make([]byte, 16)
	_, _ = rand.Read(key)                            // It never fails,
	block, _ := aes.NewCipher(key)                   // nor does this with such a key,
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // nor this with AES.
	return sealer
})

func seal(cursor string) string {
	return sealMark + base64.RawURLEncoding.EncodeToString(sealer().Seal(nil, nil, []byte(cursor), nil))
}

// unseal returns as it is what this process has not sealed.
func unseal(cursor string) string {
	if text, isSealed := strings.CutPrefix(cursor, sealMark); isSealed {
		sealed, _ := base64.RawURLEncoding.DecodeString(text) // What is left of it does not open.
		if plain, err := sealer().Open(nil, nil, sealed, nil); err == nil {
			return string(plain)
		}
	}
	return cursor
}
