package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/admin"
)

var bodyField = []byte(`"body"`)

// formOf tells messages in JSON from bodies that are JSON, and does not guess.
func formOf(line []byte) (string, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(line, &fields) != nil {
		opens := line[0] == '{' || line[0] == '['
		switch {
		case bytes.IndexByte(line, '\r') >= 0:
			return "", errors.New("this has a carriage return inside, and lines must end in LF or CRLF")
		case opens && (len(line) == 1 || bytes.Contains(line, bodyField)):
			return "", errors.New("this starts like JSON, and is not one whole object (jq -c puts each on a line)")
		case bytes.IndexByte(line, 0) >= 0:
			return "", errors.New("this has zero bytes, as a binary file (see --input whole) or UTF-16 without a byte order mark has")
		}
		return inputLinesSoFar, nil
	}
	if fields["body"] == nil {
		return inputLinesSoFar, nil
	}
	// Of the fields that are read and not sent, an application's own id or topic would be lost.
	var content struct {
		admin.Content
		Body json.RawMessage `json:"body"`
	}
	if consumed := fields["position"] != nil && fields["stored"] != nil; !consumed {
		if err := decodeStrictly(line, &content); err != nil {
			return "", fmt.Errorf("this has a body field, and may or may not describe a message (%w)", err)
		}
	}
	return inputJSON, nil
}

func decodeStrictly(line []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("field %s cannot be a JSON %s", mismatch.Field[bytes.LastIndexByte([]byte(mismatch.Field), '.')+1:], mismatch.Value)
	}
	if err == nil && len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the object")
	}
	return err
}

// parseRecord reads what consume --json writes, or any part of it that has a body.
func parseRecord(line []byte) (d draft, err error) {
	if !utf8.Valid(line) {
		return d, errors.New("this is not UTF-8, as JSON must be; convert the file, for example with iconv")
	}
	var record struct {
		admin.Message
		Body json.RawMessage `json:"body"`
	}
	if err := decodeStrictly(line, &record); err != nil {
		return d, fmt.Errorf(`%w; write a message like {"body":"hello","tag":"new","keys":["a"],"orderingKey":"a","properties":{"a":"b"}}`, err)
	}
	switch {
	case record.BodyError != "":
		return d, fmt.Errorf("its body is still compressed, since it could not be read: %s", record.BodyError)
	case len(record.BinaryProperties) > 0:
		return d, errors.New("it has binaryProperties, and the protocol carries only properties that are UTF-8; remove that field")
	case record.Body == nil || string(record.Body) == "null":
		return d, errors.New("the message has no body field")
	}
	// A body that is no string is sent as the JSON that it is.
	d = draft{body: record.Body, Content: record.Content, system: record.System}
	if text := ""; json.Unmarshal(record.Body, &text) == nil {
		d.body = []byte(text)
	}
	switch record.BodyEncoding {
	case "":
	case admin.Base64:
		if d.body, err = base64.StdEncoding.AppendDecode(nil, d.body); err != nil {
			err = fmt.Errorf("its bodyEncoding is base64, and its body is not: %w", err)
		}
	default:
		err = fmt.Errorf("its bodyEncoding is %.40q, and must be base64 or left out", record.BodyEncoding)
	}
	return d, err
}
