//go:build linux

package rig

import (
	"context"
	"fmt"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// superUser makes the load on both systems. RocketMQ spares such a user its rules.
var (
	superUser     = bench.Access{AccessKey: "compare", SecretKey: "only-for-loopback"}
	superUserJSON = fmt.Sprintf(`{"username":%q,"password":%q,"userType":"Super"}`, superUser.AccessKey, superUser.SecretKey)
)

// SignedSettings turn RocketMQ's access control on.
var SignedSettings = map[string]string{
	"authenticationEnabled":          "true",
	"authorizationEnabled":           "true",
	"authenticationMetadataProvider": "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
	"authorizationMetadataProvider":  "org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider",
	"initAuthenticationUser":         superUserJSON,
}

// DemandingSignatures gives s the super user, and makes sure that it lets nobody else in.
func DemandingSignatures(s System) System {
	launch := s.Launch
	s.Access, s.Launch = superUser, func(ctx context.Context, dir string) (Running, error) {
		r, err := launch(ctx, dir)
		if err == nil {
			if err = closeDoors(ctx, r.Broker); err != nil {
				(&Instance{Running: r}).Kill()
			}
		}
		return r, err
	}
	return s
}

// closeDoors makes Apogee's first account. RocketMQ has it from its settings, and refuses.
func closeDoors(ctx context.Context, broker string) error {
	conn, err := harness.Dial(ctx, broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Call(ctx, wire.CreateUser, harness.Fields{"username": superUser.AccessKey}, []byte(superUserJSON)); err != nil {
		return err
	}
	reply, err := harness.Request(ctx, broker, wire.GetMaxOffset, harness.Fields{"topic": harness.BrokerName, "queueId": 0})
	if err == nil && reply.Code != wire.NoPermission {
		err = fmt.Errorf("an unsigned request gets code %d, so access control is not on: %s", reply.Code, reply.Remark)
	}
	return err
}
