package kemtls_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"kemtls"
)

func TestAConnIsANetConnOnEitherSide(t *testing.T) {
	ofClient, ofServer := clientConfig(), serverConfig()
	for _, side := range []string{"client", "server"} {
		t.Run(side, func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				first, second := connected(t, ofClient, ofServer)
				if side == "server" {
					first, second = second, first
				}
				// With full buffers, Close would wait to send close_notify.
				stop := func() { first.NetConn().Close(); second.NetConn().Close(); first.Close(); second.Close() }
				return first, second, stop, nil
			})
		})
	}
}

func TestCloseWriteEndsOneDirection(t *testing.T) {
	client, server := connected(t, clientConfig(), serverConfig())
	io.WriteString(client, "question")
	check(t, client.CloseWrite())
	_, err := io.WriteString(client, "more")
	expect(t, err, kemtls.ErrInvalidArgument)
	question, err := io.ReadAll(server)
	check(t, err)
	io.WriteString(server, "answer")
	check(t, server.Close())
	answer, err := io.ReadAll(client)
	check(t, errors.Join(err, client.Close()))
	if string(question) != "question" || string(answer) != "answer" {
		t.Fatalf("got %q and %q", question, answer)
	}
	expect(t, client.Close(), net.ErrClosed)
	_, err = client.Read(answer)
	expect(t, err, net.ErrClosed)
}

func TestABufferMayBePartOfAStructWithPointers(t *testing.T) {
	client, server := connected(t, clientConfig(), serverConfig())
	holder := &struct {
		pointer *int
		buffer  [1]byte
	}{pointer: new(int)}
	_, written := client.Write(holder.buffer[:])
	_, read := server.Read(holder.buffer[:])
	_, exported := client.ExportKeyingMaterial("label", holder.buffer[:], 16)
	check(t, errors.Join(written, read, exported))
}

func TestACutIsAnErrorAfterTheDataBeforeIt(t *testing.T) {
	client, server := connected(t, clientConfig(), serverConfig())
	io.WriteString(server, "part")
	server.NetConn().Close()
	data, err := io.ReadAll(client)
	expect(t, err, kemtls.ErrTruncated)
	expect(t, err, io.ErrUnexpectedEOF)
	if string(data) != "part" {
		t.Fatalf("got %q", data)
	}
}

// A net.Pipe has no buffer, so a write that nobody reads is sure to stall.
func overPipe(t *testing.T) (client, server *kemtls.Conn) {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close(); far.Close() })
	client, server = kemtls.Client(near, clientConfig()), kemtls.Server(far, serverConfig())
	check(t, errors.Join(shakeHands(client, server)))
	return client, server
}

func TestWhatAWriteCountedBeforeItsTimeoutArrivesOnce(t *testing.T) {
	client, server := overPipe(t)
	data := bytes.Repeat([]byte("0123456"), 30_000)
	counted := 0
	for counted == 0 {
		client.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
		n, err := client.Write(data)
		expect(t, err, os.ErrDeadlineExceeded)
		counted = n
	}
	// Moving the deadline is enough, with no further write.
	client.SetWriteDeadline(time.Time{})
	first := make([]byte, counted)
	_, err := io.ReadFull(server, first)
	check(t, err)
	go func() { client.Write(data[counted:]); client.Close() }()
	rest, err := io.ReadAll(server)
	check(t, err)
	if !bytes.Equal(append(first, rest...), data) {
		t.Fatal("the data has changed")
	}
}

func TestCloseAfterAWriteThatFailedLeavesACut(t *testing.T) {
	client, server := connected(t, clientConfig(), serverConfig())
	io.WriteString(server, "the first half")
	server.SetWriteDeadline(time.Now().Add(-time.Second))
	_, err := io.WriteString(server, "the second")
	expect(t, err, os.ErrDeadlineExceeded)
	server.Close()
	_, err = io.ReadAll(client)
	expect(t, err, kemtls.ErrTruncated)
}

func TestCloseEndsAWriteThatIsStuck(t *testing.T) {
	client, server := overPipe(t)
	written := make(chan error)
	go func() { _, err := client.Write(make([]byte, 1<<20)); written <- err }()
	_, err := server.Read(make([]byte, 1))
	check(t, err)
	check(t, client.Close())
	if <-written == nil {
		t.Fatal("the write claims to be whole")
	}
	_, err = io.ReadAll(server)
	expect(t, err, kemtls.ErrTruncated)
}

func TestAForgedRecordIsAnsweredWithAnAlert(t *testing.T) {
	client, server := connected(t, clientConfig(), serverConfig())
	client.NetConn().Write(append([]byte{23, 3, 3, 0, 32}, make([]byte, 32)...))
	_, err := server.Read(make([]byte, 1))
	expect(t, err, kemtls.ErrProtocol)
	_, err = client.Read(make([]byte, 1))
	const badRecordMAC = 20
	if failure := new(kemtls.Error); !errors.As(err, &failure) || failure.Alert != badRecordMAC {
		t.Fatalf("the error is %v", err)
	}
}
