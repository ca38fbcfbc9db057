// Bench is Go's pair in `cargo xtask bench bindings`. xtask/src/bindings/bench.rs says what it does.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"kemtls"
)

// stack wraps a transport as a client or as a server, and says what a client negotiated.
type stack struct {
	client, server func(net.Conn) net.Conn
	isAsPlanned    func(net.Conn) bool
}

func ours() stack {
	off, suites := false, []string{"TLS_AES_128_GCM_SHA256"}
	client := &kemtls.Config{CA: "ours/root.pem", ServerName: "localhost", Resumption: &off, CipherSuites: suites}
	server := &kemtls.Config{Cert: "ours/server.pem", Key: "ours/server.key", Resumption: &off}
	return stack{
		client: func(c net.Conn) net.Conn { return kemtls.Client(c, client) },
		server: func(c net.Conn) net.Conn { return kemtls.Server(c, server) },
		isAsPlanned: func(c net.Conn) bool {
			agreed := c.(*kemtls.Conn).Negotiated()
			return agreed.Protocol == "kemtls" && agreed.Group == "X25519MLKEM768" && agreed.PQAuthentication
		},
	}
}

func theirs() stack {
	roots, groups := x509.NewCertPool(), []tls.CurveID{tls.X25519MLKEM768}
	roots.AppendCertsFromPEM(must(os.ReadFile("theirs/root.pem")))
	chains := []tls.Certificate{must(tls.LoadX509KeyPair("theirs/server.pem", "theirs/server.key"))}
	client := &tls.Config{RootCAs: roots, ServerName: "localhost", CurvePreferences: groups, DynamicRecordSizingDisabled: true}
	server := &tls.Config{Certificates: chains, CurvePreferences: groups, SessionTicketsDisabled: true}
	return stack{
		client: func(c net.Conn) net.Conn { return tls.Client(c, client) },
		server: func(c net.Conn) net.Conn { return tls.Server(c, server) },
		isAsPlanned: func(c net.Conn) bool {
			state := c.(*tls.Conn).ConnectionState()
			return !state.DidResume && state.CipherSuite == tls.TLS_AES_128_GCM_SHA256
		},
	}
}

// connect sends `writes` times the data, and waits for the byte that says that all of it came.
func (s stack) connect(listener net.Listener, data []byte, writes int) net.Conn {
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, buffer := s.server(must(listener.Accept())), make([]byte, len(data))
		defer conn.Close()
		for range writes {
			must(io.ReadFull(conn, buffer))
		}
		must(conn.Write(buffer[:1]))
		expectEnd(conn)
	}()
	conn := s.client(must(net.Dial("tcp", listener.Addr().String())))
	for range writes {
		must(conn.Write(data))
	}
	must(io.ReadFull(conn, make([]byte, 1)))
	conn.Close()
	<-done
	return conn
}

func expectEnd(conn net.Conn) {
	if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
		log.Fatal("no clean end: ", err)
	}
}

func main() {
	s := map[string]func() stack{"ours": ours, "theirs": theirs}[os.Args[2]]()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	run := func(count int) (last net.Conn) {
		if os.Args[1] == "bulk" {
			return s.connect(listener, make([]byte, 64<<10), 16*count)
		}
		for range count {
			last = s.connect(listener, []byte{0}, 1)
		}
		return last
	}
	if !s.isAsPlanned(run(20)) {
		log.Fatal("the handshake is not the one that is to be measured")
	}
	before := cpuTime()
	run(must(strconv.Atoi(os.Args[3])))
	fmt.Println((cpuTime() - before).Seconds())
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
