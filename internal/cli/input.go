package cli

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
)

// The forms of standard input.
const (
	inputAuto  = "auto"
	inputLines = "lines"
	inputJSON  = "jsonl"
	inputWhole = "whole"
	// inputLinesSoFar is what auto becomes. A heading above JSON Lines must not turn them all into bodies.
	inputLinesSoFar = "lines so far"
)

// maxLineSize has room for the largest message with every byte escaped.
const maxLineSize = 7 * broker.MaxBodySize

// draft is a message that is yet to be sent. Its body is in body, not in the Content.
type draft struct {
	line int
	body []byte
	admin.Content
}

// readDrafts yields the messages of an input, and ends after an error.
func readDrafts(input io.Reader, form string) iter.Seq2[draft, error] {
	return func(yield func(draft, error) bool) {
		if form == inputWhole {
			body, err := io.ReadAll(io.LimitReader(input, broker.MaxBodySize+1))
			if len(body) > broker.MaxBodySize {
				err = errors.New("the input has more than 4 MiB, which is the limit of a body")
			}
			yield(draft{line: 1, body: body}, err)
			return
		}
		lines := bufio.NewReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		for number := 1; ; number++ {
			var d draft
			line, err := nextLine(lines)
			switch {
			case errors.Is(err, io.EOF):
				return
			case err == nil && len(bytes.TrimSpace(line)) == 0:
				continue
			case err == nil:
				d, err = parseLine(line, &form)
			}
			if d.line = number; err != nil {
				err = fmt.Errorf("line %d: %w", number, err)
			}
			if !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// nextLine takes linear time, unlike a bufio.Scanner, which searches a long line again after each read.
func nextLine(r *bufio.Reader) (line []byte, err error) {
	for len(line) <= maxLineSize {
		part, err := r.ReadSlice('\n')
		switch line = append(line, part...); {
		case err == nil, errors.Is(err, io.EOF) && len(line) > 0:
			return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return nil, errors.New("this is too long for a message, whose body has 4 MiB at most")
}

// parseLine lets the first line settle a form that is open.
func parseLine(line []byte, form *string) (d draft, err error) {
	switch trimmed := bytes.TrimSpace(line); {
	case *form == inputAuto:
		*form, err = formOf(trimmed)
	case *form == inputLinesSoFar && trimmed[0] == '{' && bytes.Contains(line, bodyField):
		if later, _ := formOf(trimmed); later == inputJSON {
			err = errors.New("this describes a message, and the lines before it were sent as they are")
		}
	}
	if err != nil {
		return d, fmt.Errorf(`%w; add --input lines to send each line as it is, or --input jsonl if each is like {"tag":"new","body":"hello"}`, err)
	}
	if *form == inputJSON {
		return parseRecord(line)
	}
	return draft{body: line}, nil
}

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
	d = draft{body: record.Body, Content: record.Content}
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
