package remoting

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

func (s *session) sendBack(request *wire.Frame) error {
	args := request.Args()
	failed := broker.SendBack{
		Group: args.Text("group"), Position: args.Int64("offset"), Level: args.OptionalInt32("delayLevel"),
		MaxRetries: statedRetries(request, &args, "maxReconsumeTimes"), Host: s.host,
	}
	if err := args.Err(); err != nil {
		return err
	}
	commit, err := s.broker.SendBack(failed)
	return s.acknowledge(request, commit, err)
}
