package console

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
)

const workbookType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

// Excel's limits. Its characters are UTF-16 units, and a rune has up to two.
const (
	maxSheetRows = 1 << 20
	maxCellRunes = 16_000
)

// workbookParts are all of a workbook but its one sheet.
var workbookParts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + workbookType + `.main+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"/></Types>`},
	{"_rels/.rels", relation("officeDocument", "xl/workbook.xml")},
	{"xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")},
	{"xl/workbook.xml", `<workbook xmlns="` + sheetSchema + `" xmlns:r="` + relationSchema + `"><sheets><sheet name="Apogee" sheetId="1" r:id="rId1"/></sheets></workbook>`},
}

const (
	sheetSchema    = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	relationSchema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
)

func relation(kind, target string) string {
	return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
		`<Relationship Id="rId1" Type="` + relationSchema + "/" + kind + `" Target="` + target + `"/></Relationships>`
}

// messageSheet streams a workbook whose cells are all typed as text. CSV cannot say so:
// a spreadsheet runs =1+1 as a formula, rounds a long key and reads 1-2 as a date.
type messageSheet struct {
	archive *zip.Writer
	sheet   *bufio.Writer // It keeps its first error.
	rows    int
	err     error
}

func newMessageSheet(w io.Writer, l *language) *messageSheet {
	s := &messageSheet{archive: zip.NewWriter(w)}
	for _, part := range workbookParts {
		s.create(part[0], part[1])
		s.err = cmp.Or(s.err, s.sheet.Flush())
	}
	s.create("xl/worksheets/sheet1.xml", `<worksheet xmlns="`+sheetSchema+`"><sheetData>`)
	var headings []string
	for _, heading := range []phrase{
		say("Stored at"), say("Id"), say("Topic"), say("Broker group"), say("Queue"), say("Offset"),
		say("Tag"), say("Keys"), say("Retries"), say("Properties"), say("Encoding"), say("Body"),
	} {
		headings = append(headings, l.tell(heading))
	}
	s.row(headings...)
	return s
}

func (s *messageSheet) create(name, start string) {
	part, err := s.archive.Create(name)
	if err != nil {
		part, s.err = io.Discard, err
	}
	s.sheet = bufio.NewWriter(part)
	fmt.Fprint(s.sheet, xml.Header, start)
}

func (s *messageSheet) add(m admin.Message) error {
	if s.rows == maxSheetRows {
		return errors.New("a spreadsheet has no room for more rows")
	}
	properties := ""
	if len(m.Properties) > 0 {
		text, err := json.Marshal(m.Properties)
		properties, s.err = string(text), cmp.Or(s.err, err)
	}
	s.row(m.Stored.Format("2006-01-02T15:04:05.000Z07:00"), m.ID, cmp.Or(m.System["RETRY_TOPIC"], m.Topic), m.Broker, fmt.Sprint(m.Queue), strconv.FormatInt(m.Offset, 10),
		m.Tag, strings.Join(m.Keys, " "), fmt.Sprint(m.Retries), properties, m.BodyEncoding, m.Body)
	return s.err
}

// needsEscape finds what XML cannot hold, and the start of what looks like an escape of that.
var needsEscape = regexp.MustCompile(`[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]|_x[0-9A-Fa-f]{4}`)

func escapeCell(text string) string {
	return needsEscape.ReplaceAllStringFunc(text, func(found string) string {
		runes := []rune(found)
		return fmt.Sprintf("_x%04X_%s", runes[0], string(runes[1:]))
	})
}

func (s *messageSheet) row(cells ...string) {
	s.rows++
	fmt.Fprint(s.sheet, "<row>")
	for _, text := range cells {
		fmt.Fprint(s.sheet, `<c t="inlineStr"><is><t xml:space="preserve">`)
		s.err = cmp.Or(s.err, xml.EscapeText(s.sheet, []byte(escapeCell(shorten(text, maxCellRunes)))))
		fmt.Fprint(s.sheet, "</t></is></c>")
	}
	fmt.Fprint(s.sheet, "</row>")
}

func (s *messageSheet) Close() error {
	fmt.Fprint(s.sheet, "</sheetData></worksheet>")
	return errors.Join(s.err, s.sheet.Flush(), s.archive.Close())
}
