package settings

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// Show prints a parsed command's settings, as a file that gives the same.
func Show(w io.Writer, command *kong.Node) error {
	all := map[string]any{}
	for _, flag := range of(command) {
		switch {
		case isText(flag.Target):
			all[flag.Name] = fmt.Sprint(flag.Target.Interface())
		case flag.IsSlice():
			texts := make([]string, flag.Target.Len())
			for i := range texts {
				texts[i] = fmt.Sprint(flag.Target.Index(i).Interface())
			}
			all[flag.Name] = texts
		default:
			all[flag.Name] = flag.Target.Interface()
		}
	}
	return yaml.NewEncoder(w).Encode(all)
}

func isText(value reflect.Value) bool {
	_, is := reflect.TypeAssert[fmt.Stringer](value)
	return is
}

// Reference returns a command's settings as a table in Markdown.
func Reference(command *kong.Node) string {
	var table strings.Builder
	table.WriteString("| Key and flag | Variable | Meaning (default) |\n|---|---|---|\n")
	for _, flag := range of(command) {
		key := flag.Name
		if !flag.IsBool() {
			key += ": " + flag.PlaceHolder
		}
		if flag.IsSlice() && !isText(flag.Target) {
			key += ",..."
		}
		cells := strings.NewReplacer("|", `\|`)
		fmt.Fprintf(&table, "| `%s` | `%s` | %s |\n", cells.Replace(key), variableOf(flag), cells.Replace(flag.Help))
	}
	return table.String()
}
