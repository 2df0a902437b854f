package trace_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/trace"
)

// body spells the two separators as | and ;.
func body(text string) []byte {
	return []byte(strings.NewReplacer("|", "\x01", ";", "\x02").Replace(text))
}

const (
	pub      = "Pub|1000|eu|makers|orders|ID|paid|k1 k2|10.0.0.1:10911|42|7|"
	pubHead  = `type:Pub,time:1970-01-01T00:00:01Z,region:eu,group:makers,topic:orders,messageId:ID,`
	pubLabel = `tags:paid,keys:[k1,k2],storeHost:10.0.0.1:10911,`

	before     = "SubBefore|1000|eu|billing|R|ID|2|k1"
	beforeHead = `type:SubBefore,time:1970-01-01T00:00:01Z,region:eu,group:billing,requestId:R,messageId:ID,keys:[k1],`
	after      = "SubAfter|R|ID|9|false|k1"
	afterRest  = `requestId:R,messageId:ID,keys:[k1],costMillis:9,success:false`
)

var variants = map[string][2]string{
	"Pub of Java":    {pub + "1|OFFSET|true;", pubHead + `offsetId:OFFSET,` + pubLabel + `bodyLength:42,costMillis:7,messageType:half,success:true`},
	"Pub of 12":      {pub + "3;", pubHead + pubLabel + `bodyLength:42,costMillis:7,messageType:delayed`},
	"Pub of 13":      {pub + "4|false;", pubHead + pubLabel + `bodyLength:42,costMillis:7,messageType:ordered,success:false`},
	"Pub of Go":      {pub + "0|OFFSET|true|10.0.0.2;", pubHead + `offsetId:OFFSET,` + pubLabel + `clientHost:10.0.0.2,bodyLength:42,costMillis:7,messageType:normal,success:true`},
	"Pub with nulls": {"Pub|0|null|g|t|ID|null||h|0|0|9||true;", `type:Pub,group:g,topic:t,messageId:ID,storeHost:h,messageType:9,success:true`},

	"SubBefore of Java": {before + ";", beforeHead + `retries:2`},
	"SubBefore of Go":   {before + "|10.0.0.2;", beforeHead + `clientHost:10.0.0.2,retries:2`},

	"SubAfter of Java":           {after + "|2|1000|billing;", `type:SubAfter,time:1970-01-01T00:00:01Z,group:billing,` + afterRest + `,contextCode:exception`},
	"SubAfter of 6":              {after + ";", `type:SubAfter,` + afterRest},
	"SubAfter of 7":              {after + "|1;", `type:SubAfter,` + afterRest + `,contextCode:timeout`},
	"SubAfter of ONS":            {after + "|4|1;", `type:SubAfter,` + afterRest + `,contextCode:failed,exactlyOnce:1`},
	"SubAfter of Java 5 a cloud": {after + "|3|;", `type:SubAfter,` + afterRest + `,contextCode:returned-null`},
	"SubAfter of Java 4 a cloud": {
		after + "|0|" + after + "|0|" + before + ";" + after + "|0|",
		strings.Repeat(`type:SubAfter,`+afterRest+`,contextCode:success `, 2) + beforeHead + `retries:2 type:SubAfter,` + afterRest + `,contextCode:success`,
	},

	"EndTransaction": {
		"EndTransaction|1000|eu|makers|orders|ID|paid|k1 k2|10.0.0.1:10911|2|TX|UNKNOW|true;",
		strings.Replace(pubHead, "Pub", "EndTransaction", 1) + pubLabel + `messageType:commit,transactionId:TX,transactionState:UNKNOW,fromCheck:true`,
	},
	"Recall": {"Recall|1000|eu|makers|orders|ID|true;", strings.Replace(pubHead, "Pub", "Recall", 1) + `success:true`},

	"bad records cost only themselves": {"Pub|1|short;Other|1|2;SubBefore|soon|eu|g|R|ID|0|k;SubAfter|R|ID|1|perhaps|k;;" + before + ";", beforeHead + `retries:2`},
}

func TestEveryVariantIsDecodedWithAllItsFields(t *testing.T) {
	for name, variant := range variants {
		var decoded []string
		for r := range trace.Records(body(variant[0])) {
			encoded, err := json.Marshal(r)
			if err != nil {
				t.Fatal(err)
			}
			decoded = append(decoded, strings.NewReplacer(`"`, "", "{", "", "}", "").Replace(string(encoded)))
		}
		if got := strings.Join(decoded, " "); got != variant[1] || !trace.HasRecords(body(variant[0])) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, variant[1])
		}
	}
}

// Whatever a client writes, it makes a journey that can be sent and shown.
func FuzzRecords(f *testing.F) {
	for _, variant := range variants {
		f.Add(body(variant[0]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var facts trace.Facts
		for r := range trace.Records(body) {
			facts.Reports = append(facts.Reports, trace.Report{Record: r})
		}
		journey, steps := trace.Assemble("key", facts), 0
		for _, m := range journey.Messages {
			steps += len(m.Steps)
			for _, g := range m.Groups {
				steps += len(g.Steps)
			}
		}
		if _, err := json.Marshal(journey); err != nil || steps != len(facts.Reports) {
			t.Fatalf("%d records make %d steps: %v", len(facts.Reports), steps, err)
		}
	})
}
