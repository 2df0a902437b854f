package nameserver

import (
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// refuseTool answers a request that no name server of ours serves, with the cure if mqadmin sends it.
func refuseTool(code wire.Code) transport.Answer {
	by := "the name server"
	switch code {
	case wire.WipeWritePermission, wire.AddWritePermission:
		by += ", which only repeats what brokers say; use `apogee broker drain`"
	case wire.UpdateNameServerConfig, wire.GetNameServerConfig:
		by += ", which is set up at its start; see `apogee nameserver --help`"
	}
	return transport.Unsupported(code, by)
}
