//go:build !linux

package cli

func heedMemoryCap() error { return nil }
