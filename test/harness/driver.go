package harness

import (
	"context"
	"fmt"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const (
	driversPackage = productModule + "/test/clients"
	gson           = "com.google.code.gson:gson:2.11.0"
	// callTimeout only ends a hang: the clients' own timeouts are shorter.
	callTimeout = time.Minute
)

// JavaClient is a stock Java client, and the directories of its driver's sources.
type JavaClient struct {
	Artifacts []string // The client comes first.
	Sources   []string
}

// The Java clients of Remoting. rocketmq-tools brings the rocketmq-client of its version.
var (
	Java4 = JavaClient{[]string{"org.apache.rocketmq:rocketmq-tools:4.9.8"}, []string{"common", "apache", "apache4"}}
	Java5 = JavaClient{[]string{"org.apache.rocketmq:rocketmq-tools:5.5.1"}, []string{"common", "apache", "apache5"}}
	ONS   = JavaClient{[]string{"com.aliyun.openservices:ons-client:1.8.8.8.Final"}, []string{"common", "ons"}}
)

// JavaGRPC is Apache's gRPC client for Java.
var JavaGRPC = JavaClient{[]string{"org.apache.rocketmq:rocketmq-client-java:5.2.2"}, []string{"common", "../../grpc/java"}}

// QuickJVM are flags for a JVM whose start matters more than its speed.
var QuickJVM = []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// Driver compiles the client's driver into dir, and returns the command that runs it.
func (c JavaClient) Driver(ctx context.Context, dir string) (*exec.Cmd, error) {
	classpath, err := Classpath(ctx, append([]string{gson}, c.Artifacts...)...)
	if err != nil {
		return nil, err
	}
	root, err := run(ctx, "", "go", "list", "-f", "{{.Dir}}", driversPackage)
	if err != nil {
		return nil, err
	}
	args := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", dir}
	for _, sourceDir := range c.Sources {
		sources, err := filepath.Glob(filepath.Join(root, "java", sourceDir, "*.java"))
		if err != nil {
			return nil, err
		}
		args = append(args, sources...)
	}
	if _, err := run(ctx, "", "javac", args...); err != nil {
		return nil, err
	}
	return exec.Command("java", slices.Concat(QuickJVM, []string{
		"-Xmx512m",
		"-Duser.home=" + dir, // Logs and broadcast offsets go there.
		"-Duser.timezone=UTC",
		"-cp", dir + string(filepath.ListSeparator) + classpath, "driver.Server",
	})...), nil
}

// GoDriver builds the driver of Apache's Go client into dir, and returns the command that runs it.
func GoDriver(ctx context.Context, dir string) (*exec.Cmd, error) {
	if _, err := run(ctx, "", "go", "build", "-o", dir, driversPackage+"/godriver"); err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(dir, "godriver"))
	cmd.Env = append(cmd.Environ(), "HOME="+dir) // Broadcast consumers keep their offsets there.
	return cmd, nil
}

// Driver is a running driver of a stock client. Package clients/driver lists its methods.
type Driver struct {
	cmd *exec.Cmd
	rpc *rpc.Client
}

// StartDriver runs a driver until Kill.
func StartDriver(cmd *exec.Cmd) (*Driver, error) {
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	responses, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Driver{cmd, jsonrpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{responses, requests})}, nil
}

// Call calls one of the driver's methods.
func (d *Driver) Call(method string, argument, result any) error {
	select {
	case call := <-d.rpc.Go(method, argument, result, nil).Done:
		return call.Error
	case <-time.After(callTimeout):
		return fmt.Errorf("%s did not return within %v", method, callTimeout)
	}
}

// Kill ends the driver with all its clients.
func (d *Driver) Kill() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait() // Reports only the kill.
}
