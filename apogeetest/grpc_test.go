package apogeetest_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

func TestGRPCEndpointOutlastsARestart(t *testing.T) {
	broker := apogeetest.Start(t)
	endpoint := broker.GRPC()
	broker.Restart()
	channel, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer channel.Close()
	var route pb.QueryRouteResponse
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-mq-client-id", "test")
	err = channel.Invoke(ctx, pb.Path("QueryRoute"), &pb.QueryRouteRequest{Topic: &pb.Resource{Name: "orders"}}, &route)
	if err != nil || len(route.MessageQueues) != 4 {
		t.Fatalf("got %v, %v", &route, err)
	}
}
