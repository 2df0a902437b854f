// Package pb is the part of RocketMQ 5's gRPC schema that Apogee serves.
//
// Its proto package and files have names of their own. A user's test may link both
// apogeetest and Apache's Go client, and protobuf panics when a name is registered twice.
// Only the service's name travels, and Path supplies Apache's.
package pb

// Needs protoc, and protoc-gen-go at the version in go.mod.
//go:generate protoc --go_out=paths=source_relative:. apogee_types.proto apogee_service.proto

// ServiceName is the service as clients call it.
const ServiceName = "apache.rocketmq.v2.MessagingService"

// Path returns the full name of one of the service's methods.
func Path(method string) string { return "/" + ServiceName + "/" + method }
