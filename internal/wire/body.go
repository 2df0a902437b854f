package wire

import (
	"encoding/json"
	"regexp"
)

// bareKey matches the unquoted number that Java's JSON library writes as a map's key.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

// UnmarshalJSON is json.Unmarshal for a body whose broker ids may lack their quotes.
func UnmarshalJSON(body []byte, into any) error {
	if !json.Valid(body) {
		body = bareKey.ReplaceAll(body, []byte(`$1"$2":`))
	}
	return json.Unmarshal(body, into)
}
