package kemtls_test

import (
	"errors"
	"io"
	"net"
	"testing"

	"kemtls"
	"kemtls/internal/testfiles"
)

func TestMain(m *testing.M) { testfiles.Main(m) }

func clientConfig() *kemtls.Config { return &kemtls.Config{CA: "ca/root.pem", ServerName: "localhost"} }

func serverConfig() *kemtls.Config { return &kemtls.Config{Cert: "server.pem", Key: "server.key"} }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Fatalf("the error is %v, and should be %v", err, wanted)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serve handles each connection in a goroutine, and gives the address.
func serve(t *testing.T, handle func(net.Conn)) string {
	listener := listen(t)
	go func() {
		for {
			transport, err := listener.Accept()
			if err != nil {
				return
			}
			go handle(transport)
		}
	}()
	return listener.Addr().String()
}

func echo(transport net.Conn, config *kemtls.Config) {
	conn := kemtls.Server(transport, config)
	io.Copy(conn, conn)
	conn.Close()
}

func sockets(t *testing.T) (net.Conn, net.Conn) {
	listener := listen(t)
	client, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	server, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

// shakeHands gives the error of each side.
func shakeHands(client, server *kemtls.Conn) (error, error) {
	served := make(chan error)
	go func() { served <- server.Handshake() }()
	return client.Handshake(), <-served
}

func connected(t *testing.T, ofClient, ofServer *kemtls.Config) (client, server *kemtls.Conn) {
	near, far := sockets(t)
	client, server = kemtls.Client(near, ofClient), kemtls.Server(far, ofServer)
	check(t, errors.Join(shakeHands(client, server)))
	return client, server
}
