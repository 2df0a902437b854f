package server

import "github.com/apogeemq/apogee/internal/door"

// Doors are the settings of a server's ports.
type Doors struct {
	// GRPCPort is for RocketMQ 5's clients. 0 means 8081 beside the default broker port, and else any.
	GRPCPort uint16
	Security door.Security
	// MaxConnections is lowered to fit the limit on open files. 0 means 50,000.
	MaxConnections int
}
