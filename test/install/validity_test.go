//go:build linux && release

package install

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestComposeAcceptsItsFile(t *testing.T) {
	config := []string{"docker-compose", "--file", filepath.Join(checkout, composeFile), "config"}
	require.Contains(t, mustRun(t, slices.Concat([]string{"env", "APOGEE_CLUSTER_SECRET=" + clusterSecret}, config)...), clusterSecret)
	_, err := run(t, slices.Concat([]string{"env", "APOGEE_CLUSTER_SECRET="}, config)...)
	require.ErrorContains(t, err, "random characters")
}

func TestKubernetesAcceptsItsFile(t *testing.T) {
	isolated(t, func() {
		kubectl := startAPIServer(t)
		apply := func(file string) error {
			return kubectl("apply", "--namespace", namespace, "--validate=strict", "--warnings-as-errors", "--filename", file)
		}
		require.NoError(t, kubectl("create", "namespace", namespace))
		require.NoError(t, kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted"))

		for complaint, flaw := range map[string]string{"unknown field": "runAsNonRot: true", "PodSecurity": "runAsNonRoot: false"} {
			flawed := filepath.Join(t.TempDir(), "flawed.yaml")
			write(t, flawed, strings.Replace(read(t, checkout, kubernetesFile), "runAsNonRoot: true", flaw, 1))
			require.ErrorContains(t, apply(flawed), complaint)
		}
		require.NoError(t, apply(filepath.Join(checkout, kubernetesFile)))
	})
}

// startAPIServer runs Kubernetes without nodes or controllers: it judges objects, and runs none.
func startAPIServer(t *testing.T) (kubectl func(args ...string) error) {
	dir := t.TempDir()
	key, tokens := filepath.Join(dir, "accounts.key"), filepath.Join(dir, "tokens.csv")
	mustRun(t, "openssl", "genrsa", "-out", key, "2048")
	write(t, tokens, "test,test,1,system:masters\n")
	start(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	start(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir", dir, "--token-auth-file", tokens,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file", key, "--service-account-signing-key-file", key)

	kubectl = func(args ...string) error {
		_, err := run(t, append([]string{"kubectl", "--kubeconfig=/dev/null", "--cache-dir", dir, "--server=https://127.0.0.1:6443",
			"--certificate-authority", filepath.Join(dir, "apiserver.crt"), "--token=test"}, args...)...)
		return err
	}
	eventually(t, func() error { return kubectl("get", "--raw=/readyz") })
	return kubectl
}
