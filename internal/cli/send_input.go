package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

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

// lookahead is the most that is read at once.
const lookahead = 64 << 10

// draft is a message that is yet to be sent. Its body is in body, not in the Content.
type draft struct {
	line int
	body []byte
	admin.Content
	// system has the original's reserved properties, which are not sent.
	system map[string]string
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
		lines, err := withoutByteOrderMark(input)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				yield(draft{}, err)
			}
			return
		}
		for number := 1; ; number++ {
			var d draft
			line, err := nextLine(lines)
			switch {
			case errors.Is(err, io.EOF):
				return
			case err == nil && len(bytes.TrimSpace(line)) == 0:
				continue
			case err == nil:
				first := form == inputAuto
				if d, err = parseLine(line, &form); first && form == inputLinesSoFar {
					err = checkAhead(lines)
				}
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

// withoutByteOrderMark looks at one byte first. The decoder waits for three, and
// would keep a short first line back until the next one comes.
func withoutByteOrderMark(input io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReaderSize(input, lookahead)
	first, err := buffered.Peek(1)
	if err == nil && (first[0] == 0xef || first[0] >= 0xfe) {
		return bufio.NewReaderSize(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), lookahead), nil
	}
	return buffered, err
}

// checkAhead finds a heading above JSON Lines before it is sent. It waits for no input.
func checkAhead(lines *bufio.Reader) error {
	arrived, _ := lines.Peek(lines.Buffered()) // That much cannot fail.
	for line := range bytes.Lines(arrived) {
		if describesMessage(line) {
			return askForForm(errors.New("this is plain text, and a later line describes a message"))
		}
	}
	return nil
}

func describesMessage(line []byte) bool {
	if line = bytes.TrimSpace(line); !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, bodyField) {
		return false
	}
	form, _ := formOf(line)
	return form == inputJSON
}

func askForForm(doubt error) error {
	return fmt.Errorf(`%w; add --input lines to send each line as it is, or --input jsonl if each is like {"tag":"new","body":"hello"}`, doubt)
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
	switch {
	case *form == inputAuto:
		*form, err = formOf(bytes.TrimSpace(line))
	case *form == inputLinesSoFar && describesMessage(line):
		err = errors.New("this describes a message, and the lines before it were sent as they are")
	}
	if err != nil {
		return d, askForForm(err)
	}
	if *form == inputJSON {
		return parseRecord(line)
	}
	return draft{body: line}, nil
}
