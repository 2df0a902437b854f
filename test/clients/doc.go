// Package clients tests the apogee binary with unmodified RocketMQ clients.
//
// Each scenario is written once, in Go, and listed in scenarios_test.go. Each
// client sits behind a driver, a child process that makes the calls it is told
// to and asserts nothing: godriver for Apache's Go client, and the sources under
// java for the rest. Package driver defines the calls.
//
//	go test -count=1 ./clients             # Apache's Go client
//	go test -count=1 -tags java ./clients  # also Java 4.9, Java 5 and Aliyun ONS
//
// The java tag needs JDK 17 or later, Maven, and Apogee's default ports free.
package clients
