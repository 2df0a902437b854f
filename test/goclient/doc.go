// Package goclient tests package client against the real binary, with Apache's Go
// client at the other end, and under the java tag against Apache RocketMQ too.
package goclient
