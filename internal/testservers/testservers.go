//go:build servers

// Package testservers runs Redis and MariaDB for a test: on a free loopback port, with
// a temporary directory, until the test ends. It needs Linux, and Debian's packages
// redis-server and mariadb-server.
package testservers

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
)

const (
	loopback = "127.0.0.1"
	patience = 2 * time.Minute
)

// Server is one process, which can be killed and started again on its data.
type Server struct {
	// Address is host:port.
	Address string

	t       testing.TB
	dir     string
	command []string
	ping    func(context.Context) error
	process *os.Process
	exited  chan struct{}
}

// newServer picks a port below those of outgoing connections, so that it stays free while the server is down.
func newServer(t testing.TB) (s *Server, port string) {
	for range 100 {
		port = strconv.Itoa(20000 + rand.IntN(10000))
		if listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port)); err == nil {
			listener.Close()
			s = &Server{Address: listener.Addr().String(), t: t, dir: t.TempDir()}
			t.Cleanup(s.Kill)
			return s, port
		}
	}
	t.Fatal("found no free port")
	return nil, ""
}

// Redis starts a server that writes each change to its file before it answers.
func Redis(t testing.TB) (*Server, *redis.Client) {
	t.Helper()
	s, port := newServer(t)
	s.command = []string{"redis-server", "--bind", loopback, "--port", port, "--dir", s.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "no"}
	client := redis.NewClient(&redis.Options{Addr: s.Address})
	t.Cleanup(func() { client.Close() })
	s.ping = func(ctx context.Context) error { return client.Ping(ctx).Err() }
	s.Start()
	return s, client
}

// MariaDB starts a server with an empty database. A commit survives a kill of it.
func MariaDB(t testing.TB) (*Server, *sql.DB) {
	t.Helper()
	s, port := newServer(t)
	account, err := user.Current()
	s.must(err)
	data := filepath.Join(s.dir, "data")
	s.must(os.MkdirAll(filepath.Join(data, "app"), 0o700))
	// Without accounts it needs no system tables, which take many seconds to install.
	s.command = []string{
		"/usr/sbin/mariadbd", "--no-defaults", "--skip-grant-tables", "--skip-name-resolve", "--user=" + account.Username,
		"--bind-address=" + loopback, "--port=" + port, "--socket=socket", "--datadir=" + data, "--tmpdir=" + s.dir,
		"--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2",
	}
	db := s.Open("")
	s.ping = db.PingContext
	s.Start()
	return s, db
}

// DSN returns the data source name of MariaDB's database, with parameters such as "a=1&b=2".
func (s *Server) DSN(parameters string) string {
	return fmt.Sprintf("root@tcp(%s)/app?%s", s.Address, parameters)
}

// Open connects to MariaDB's database until the test ends.
func (s *Server) Open(parameters string) *sql.DB {
	s.t.Helper()
	config, err := mysql.ParseDSN(s.DSN(parameters))
	s.must(err)
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	s.must(err)
	db := sql.OpenDB(connector)
	s.t.Cleanup(func() { db.Close() })
	return db
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Start returns once the server answers.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "output"))
	s.must(err)
	defer log.Close()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		s.t.Fatalf("%v; install the packages redis-server and mariadb-server", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // It only ever ends by a kill or a failure, which its output tells.
		cancel()
		close(exited)
	}()
	for err = s.ping(ctx); err != nil; err = s.ping(ctx) {
		if ctx.Err() != nil {
			output, _ := os.ReadFile(log.Name())
			s.t.Fatalf("%s does not answer: %v\n%s", s.command[0], err, output)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Freeze leaves the server's connections open and unanswered until it is killed.
func (s *Server) Freeze() {
	s.t.Helper()
	s.must(s.process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(s.process.Pid, nil, syscall.WUNTRACED, nil) // Until all its threads have stopped.
	s.must(err)
}

// Kill ends the server at once, if it runs.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // It may have ended already.
		<-s.exited
	}
}
