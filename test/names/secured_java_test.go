//go:build java && linux

package names

import (
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

func TestJavaClientSignsItsWayThroughASecuredCluster(t *testing.T) {
	useSecuredCluster(t, harness.Java4.Driver)
}
