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

// answerSetting lets mqadmin make an ordered topic. What it would store here, the
// topic's brokers tell us anyway.
func answerSetting(request *wire.Frame) transport.Answer {
	switch {
	case request.Code == wire.GetSetting:
		return transport.Answer{Code: wire.QueryNotFound, Remark: "this name server keeps no settings"}
	case string(request.Field("namespace")) != "ORDER_TOPIC_CONFIG":
		return transport.Unsupported(request.Code, "this name server, which keeps no settings")
	}
	return transport.Answer{}
}
