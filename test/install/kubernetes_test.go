//go:build linux && (containers || release)

package install

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	kubernetesFile = "deploy/kubernetes/apogee.yaml"
	namespace      = "shop"
)

// object has the fields of a Service and a StatefulSet that decide how the broker runs.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Ports           []struct{ Port int }
		PublishNotReady bool `yaml:"publishNotReadyAddresses"`

		Replicas int
		Service  string `yaml:"serviceName"`
		Policy   string `yaml:"podManagementPolicy"`
		Template struct {
			Spec struct{ Containers []podContainer }
		}
	}
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// statefulSet stands in for the controller, the kubelet and the cluster's DNS.
type statefulSet struct {
	*testing.T
	set, clients object
	spec         podContainer
	data         string // Where the claim is mounted.
	pods         []*container
	ips          []string
	created      int
}

func newStatefulSet(t *testing.T) *statefulSet {
	objects := map[string]object{}
	for documents := yaml.NewDecoder(strings.NewReader(read(t, checkout, kubernetesFile))); ; {
		var o object
		err := documents.Decode(&o)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	s := &statefulSet{T: t, set: objects["StatefulSet/apogee"], clients: objects["Service/apogee"]}
	s.spec, s.ips = s.set.Spec.Template.Spec.Containers[0], make([]string, s.set.Spec.Replicas)
	// Pods start together here, and have names before they are ready.
	require.Equal(t, "Parallel", s.set.Spec.Policy)
	require.True(t, objects["Service/"+s.set.Spec.Service].Spec.PublishNotReady)

	mounts := map[string]string{}
	for _, m := range s.spec.Mounts {
		mounts[m.Name] = m.Path
	}
	s.data = mounts["data"]
	secretKey, _, _ := strings.Cut(strings.TrimPrefix(documented(t, "kubectl create secret generic apogee")[0][0], "--from-file="), "=")
	i := readImage(t)
	for range s.ips {
		c := i.create(t, []string{s.data}, s.variables()...)
		c.command = slices.Concat(i.entrypoint, s.spec.Args)
		write(t, filepath.Join(c.root, mounts["secret"], secretKey), clusterSecret+"\n")
		s.pods = append(s.pods, c)
	}
	return s
}

func (s *statefulSet) variables() (env []string) {
	var references []string
	for _, v := range s.spec.Env {
		value := strings.NewReplacer(references...).Replace(v.Value)
		if v.From.Field.Path == "metadata.namespace" {
			value = namespace
		}
		env, references = append(env, v.Name+"="+value), append(references, "$("+v.Name+")", value)
	}
	return env
}

// start gives a pod a new address. The pods share one network here, so each listens on
// its address instead of 0.0.0.0, and its commands ask that instead of 127.0.0.1.
func (s *statefulSet) start(n int) {
	s.created++
	s.ips[n] = fmt.Sprint("127.0.1.", s.created)
	s.pods[n].env = append(s.pods[n].env, "APOGEE_LISTEN="+s.ips[n], "APOGEE_SERVER="+s.ips[n]+":8080")
	s.pods[n].start()
}

func (s *statefulSet) serviceName() string { return s.clients.Metadata.Name + "." + namespace + ".svc" }

func (s *statefulSet) podName(n int) string {
	return fmt.Sprintf("%s-%d.%s.%s.svc", s.set.Metadata.Name, n, s.set.Spec.Service, namespace)
}

// publishNames has the Service lead straight to the pods.
func (s *statefulSet) publishNames() {
	var hosts strings.Builder
	for n, ip := range s.ips {
		fmt.Fprintln(&hosts, ip, s.podName(n), s.serviceName())
	}
	for _, c := range s.pods {
		path := filepath.Join(c.root, "etc/hosts")
		write(s.T, path+".new", hosts.String())
		require.NoError(s, os.Rename(path+".new", path))
	}
}

// through is the cluster as seen from another namespace, while the Service chooses one pod.
func (s *statefulSet) through(pod int) network {
	n := network{}
	for _, p := range s.clients.Spec.Ports {
		port := fmt.Sprint(":", p.Port)
		n[s.serviceName()+port] = s.ips[pod] + port
		for i, ip := range s.ips {
			n[s.podName(i)+port] = ip + port
		}
	}
	return n
}

func (s *statefulSet) ask(n int, p probe) error {
	for _, port := range s.spec.Ports {
		if port.Name != p.Get.Port {
			continue
		}
		reply, err := http.Get("http://" + net.JoinHostPort(s.ips[n], fmt.Sprint(port.Port)) + p.Get.Path)
		if err != nil {
			return err
		}
		if reply.Body.Close(); reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		return nil
	}
	return fmt.Errorf("no port is named %q", p.Get.Port)
}

func (s *statefulSet) await(n int, p probe) { s.pods[n].await(func() error { return s.ask(n, p) }) }

// replace goes by the probes alone, as an update does.
func (s *statefulSet) replace(n int, meanwhile func()) {
	s.pods[n].stop()
	meanwhile()
	s.start(n)
	s.publishNames()
	s.await(n, s.spec.Readiness)
	require.NoError(s, s.ask(n, s.spec.Liveness))
}

func TestStatefulSet(t *testing.T) {
	isolated(t, func() {
		s := newStatefulSet(t)
		for n := range s.pods {
			s.start(n)
		}
		s.pods[0].await(func() error {
			if !strings.Contains(s.pods[0].process.Logs(), "waiting for the name") {
				return errors.New("it has not missed its name")
			}
			return nil
		})
		s.publishNames()
		for n := range s.pods {
			s.await(n, s.spec.Startup)
			require.NoError(t, s.ask(n, s.spec.Liveness))
			require.ErrorContains(t, s.ask(n, s.spec.Readiness), "503")
		}

		j := newJob(t, s.pods[0].found(documented(t, "kubectl exec apogee-0 --")))
		j.run(s.through(0), s.serviceName())

		for n := range slices.Backward(s.pods) {
			s.replace(n, func() {})
		}
		s.pods[0].awaitCommand("apogee", "cluster", "status")
		s.replace(1, func() { require.NoError(t, os.RemoveAll(filepath.Join(s.pods[1].root, s.data, "data"))) })
		s.pods[0].awaitCommand("apogee", "cluster", "status")
		for n := range s.pods {
			j.run(s.through(n), s.serviceName())
		}
	})
}
