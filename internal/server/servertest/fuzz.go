package servertest

import (
	"flag"
	"testing"
)

// SkipMinimizing is for a fuzz target that runs a server. Which lines that covers varies
// from run to run, so Go would spend a minute in vain on shortening each new input, and
// try no other meanwhile. An explicit -fuzzminimizetime still counts.
func SkipMinimizing(f *testing.F) {
	const name = "test.fuzzminimizetime"
	given := false
	flag.Visit(func(set *flag.Flag) { given = given || set.Name == name })
	if given {
		return
	}
	if err := flag.Set(name, "0s"); err != nil {
		f.Fatal(err)
	}
}
