// Package settings gives a command's flags two more sources: APOGEE_* variables and one
// file. The flags are the only definition, and the reference page is made from them.
//
// A flag beats a variable, which beats the file.
package settings

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/alecthomas/kong"
)

const (
	variablePrefix = "APOGEE_"
	// typoDistance is how near to a setting an unknown variable must be to count as a mistake.
	// Others are left alone, since Kubernetes makes such names for a service called apogee.
	typoDistance = 2
)

// Flags are embedded in a command whose other flags are settings.
type Flags struct {
	Config       string `env:"APOGEE_CONFIG" setting:"-" placeholder:"FILE" help:"Read settings from this YAML file. Its keys are the names of these flags."`
	ShowSettings bool   `setting:"-" help:"Print every setting as it would be used, and exit."`
}

// given is a setting's text, and where it was found.
type given struct {
	key, origin string
	values      []string
}

// BeforeResolve is called by kong once the command line is read.
func (*Flags) BeforeResolve(line *kong.Context) error {
	flags := of(line.Selected())
	var all []given
	for _, flag := range line.Selected().Flags {
		if path, _ := line.FlagValue(flag).(string); flag.Name == "config" && path != "" {
			var err error
			if all, err = readFile(path); err != nil {
				return err
			}
		}
	}
	values := map[*kong.Flag]any{}
	for _, g := range append(all, readVariables(os.Environ(), flags)...) {
		flag, distance := nearest(g.key, flags)
		if distance > 0 {
			return fmt.Errorf("%s: there is no setting %q; did you mean %s?", g.origin, g.key, spelledLike(g.key, flag))
		}
		if len(g.values) == 0 {
			continue
		}
		text, err := g.textFor(flag)
		if err != nil {
			return fmt.Errorf("%s: %w", g.origin, err)
		}
		values[flag] = text
	}
	line.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) { return values[flag], nil }))
	return nil
}

// of returns the flags of a command that are settings.
func of(command *kong.Node) []*kong.Flag {
	return slices.DeleteFunc(slices.Clone(command.Flags), func(f *kong.Flag) bool { return f.Hidden || f.Tag.Get("setting") == "-" })
}

func variableOf(flag *kong.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func readVariables(environment []string, flags []*kong.Flag) (all []given) {
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		// Kubernetes describes a service's ports as tcp://IP:PORT.
		if !strings.HasPrefix(name, variablePrefix) || value == "" || strings.HasPrefix(value, "tcp://") {
			continue
		}
		// A very short name is near to many, as the commands' APOGEE_TLS is.
		if _, distance := nearest(name, flags); distance <= min(typoDistance, len(plain(name))/2) {
			all = append(all, given{key: name, origin: "variable " + name, values: []string{value}})
		}
	}
	return all
}

// plain makes data-dir, dataDir and APOGEE_DATA_DIR alike.
func plain(key string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(strings.TrimPrefix(key, variablePrefix)))
}

func nearest(key string, flags []*kong.Flag) (flag *kong.Flag, distance int) {
	distanceTo := func(f *kong.Flag) int { return levenshtein.Distance(plain(key), plain(f.Name), nil) }
	flag = slices.MinFunc(flags, func(a, b *kong.Flag) int { return cmp.Compare(distanceTo(a), distanceTo(b)) })
	return flag, distanceTo(flag)
}

func spelledLike(key string, flag *kong.Flag) string {
	if strings.HasPrefix(key, variablePrefix) {
		return variableOf(flag)
	}
	return flag.Name
}

// textFor returns the values as a command line would have them. It tries them out, so
// that an error can say where they stand.
func (g given) textFor(flag *kong.Flag) (string, error) {
	text := g.values[0]
	if len(g.values) > 1 {
		if !flag.IsSlice() {
			return "", fmt.Errorf("%s takes one value, not a list", flag.Name)
		}
		text = kong.JoinEscaped(g.values, flag.Tag.Sep)
	}
	if flag.Enum != "" {
		if text = strings.ToLower(text); !flag.EnumMap()[text] {
			return "", fmt.Errorf("%s is %q, and must be one of %s", flag.Name, text, flag.Enum)
		}
	}
	trial := *flag.Value
	return text, trial.Parse(kong.Scan().PushTyped(text, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
}
