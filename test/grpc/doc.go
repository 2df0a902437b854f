// Package grpc tests the real binary with Apache's gRPC clients, each at its default settings.
//
//	go test -count=1 -tags java ./grpc     # Java; needs JDK 17 and Maven
//	go test -count=1 -tags scripts ./grpc  # Python and Node.js; needs pip and npm
//
// Each client runs in a driver that serves JSON-RPC 1.0 on its standard streams.
// "Driver.Producer", "Driver.Simple" and "Driver.Push" take a driver.Config, whose
// NameServer is the gRPC endpoint, and make an object. actors_test.go has its calls.
package grpc
