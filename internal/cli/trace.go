package cli

type traceCommand struct{}
