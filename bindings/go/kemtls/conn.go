package kemtls

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxWrite is the most that is encrypted at once.
	maxWrite = 64 << 10
	// closeTimeout is how long Close waits for a peer that does not read.
	closeTimeout = 5 * time.Second
)

// Conn is a connection. One goroutine may read while another writes, and any may close it.
type Conn struct {
	transport net.Conn
	config    *Config
	role      role
	engine    *engine
	isClosed  atomic.Bool

	// The mutex guards these until isOpen is set, and then they do not change.
	handshakeMutex sync.Mutex
	handshakeErr   error
	report         string
	peer           Peer
	isOpen         atomic.Bool

	readMutex sync.Mutex
	input     input
	hasRead   atomic.Bool
	// peerIsDone is set once a read has met the end or a failure.
	peerIsDone atomic.Bool

	// writeMutex is held while bytes go to the transport.
	writeMutex sync.Mutex
	// writers counts the calls of Write and CloseWrite that are under way.
	writers       atomic.Int32
	writeDeadline atomic.Pointer[time.Time]
	// hasBacklog is set while the engine holds bytes that the transport did not take in time.
	hasBacklog atomic.Bool
	// isFlushDue is set while a goroutine waits to send them.
	isFlushDue atomic.Bool
	// isCutShort is set if the last Write did not take all its data.
	isCutShort atomic.Bool
}

type role struct {
	isClient, canRedial bool
	serverName          string
}

// Client gives a client over the transport, for the server that config.ServerName names. Unlike
// [Dial] it cannot dial again, so a cached key that the server refuses may cost one connection.
func Client(transport net.Conn, config *Config) *Conn {
	return ClientFor(transport, "", config)
}

// ClientFor is like [Client], for the server with this name unless config.ServerName is set. So one
// Config can serve for many servers.
func ClientFor(transport net.Conn, serverName string, config *Config) *Conn {
	if name := config.orDefault().ServerName; name != "" {
		serverName = name
	}
	return newConn(transport, config, role{isClient: true, serverName: serverName})
}

// Server gives a server over the transport.
func Server(transport net.Conn, config *Config) *Conn {
	return newConn(transport, config, role{})
}

func newConn(transport net.Conn, config *Config, role role) *Conn {
	c := &Conn{transport: transport, config: config, role: role, engine: newEngine()}
	// A stranger who connects and says nothing should cost a server little memory.
	_, isTCP := transport.(*net.TCPConn)
	c.input.expectsMuch = role.isClient || !isTCP
	return c
}

// Read gives [io.EOF] only after the peer's close_notify. A connection that was cut gives
// [ErrTruncated], after all the data that came.
func (c *Conn) Read(buffer []byte) (int, error) {
	if err := c.Handshake(); err != nil || len(buffer) == 0 {
		return 0, err
	}
	c.hasRead.Store(true)
	c.readMutex.Lock()
	defer c.readMutex.Unlock()
	for {
		n, err := c.engine.read(buffer)
		if err == nil {
			return n, nil
		} else if err != errWantRead {
			if !c.peerIsDone.Swap(true) && err != io.EOF {
				// There may be an alert to send.
				c.flushLater()
			}
			return 0, err
		}
		if c.hasBacklog.Load() {
			c.flushLater()
		}
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
}

// Write may be called again after a timeout, with the bytes that it did not count. Those that it
// counted are encrypted, and go out once the deadline is moved.
func (c *Conn) Write(data []byte) (n int, err error) {
	err = c.asWriter(func() error {
		if c.hasBacklog.Load() {
			if err := c.flush(); err != nil {
				return err
			}
		}
		for n < len(data) {
			chunk := data[n:min(n+maxWrite, len(data))]
			if err := c.engine.write(chunk); err != nil {
				return err
			}
			n += len(chunk)
			if err := c.flush(); err != nil {
				return err
			}
		}
		return nil
	})
	if len(data) > 0 && !errors.Is(err, ErrInvalidArgument) {
		c.isCutShort.Store(n < len(data))
	}
	return n, err
}

// CloseWrite ends our direction with close_notify. Reading goes on until the peer does the same.
func (c *Conn) CloseWrite() error {
	return c.asWriter(func() error {
		if err := c.engine.close(); err != nil {
			return err
		}
		return c.flush()
	})
}

// Close sends close_notify, for which it waits up to 5 seconds, and closes the transport. If a Write
// is under way it ends that at once, and the peer sees a cut. So it does after a Write that failed.
func (c *Conn) Close() error {
	if c.isClosed.Swap(true) {
		return net.ErrClosed
	}
	defer c.engine.free()
	var err error
	if c.isOpen.Load() && c.writers.Load() == 0 {
		err = c.sendLast()
	}
	return errors.Join(err, ignoreClosed(c.transport.Close()))
}

// LocalAddr is the transport's.
func (c *Conn) LocalAddr() net.Addr { return c.transport.LocalAddr() }

// RemoteAddr is the transport's.
func (c *Conn) RemoteAddr() net.Addr { return c.transport.RemoteAddr() }

// NetConn gives the transport, as for changing its options. To read or write it would break the
// connection.
func (c *Conn) NetConn() net.Conn { return c.transport }

// SetDeadline sets both deadlines. A handshake that misses one has failed for good.
func (c *Conn) SetDeadline(deadline time.Time) error {
	if err := c.SetReadDeadline(deadline); err != nil {
		return err
	}
	return c.SetWriteDeadline(deadline)
}

// SetReadDeadline limits the waits of Read.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	return c.transport.SetReadDeadline(deadline)
}

// SetWriteDeadline limits the waits of Write and CloseWrite.
func (c *Conn) SetWriteDeadline(deadline time.Time) error {
	if c.isClosed.Load() {
		return net.ErrClosed
	}
	c.writeDeadline.Store(&deadline)
	err := c.transport.SetWriteDeadline(deadline)
	if c.hasBacklog.Load() && c.isOpen.Load() {
		c.flushLater()
	}
	return err
}

// asWriter runs a call that encrypts, in its turn. Nothing is encrypted after the deadline, since it
// could not be taken back.
func (c *Conn) asWriter(write func() error) error {
	c.writers.Add(1)
	defer c.writers.Add(-1)
	if c.isClosed.Load() {
		return net.ErrClosed
	}
	if err := c.Handshake(); err != nil {
		return err
	}
	c.writeMutex.Lock()
	defer c.writeMutex.Unlock()
	if deadline := c.writeDeadline.Load(); deadline != nil && !deadline.IsZero() && time.Until(*deadline) <= 0 {
		return &net.OpError{Op: "write", Net: "kemtls", Addr: c.RemoteAddr(), Err: os.ErrDeadlineExceeded}
	}
	return write()
}

// sendLast sends what is left, and then close_notify or the alert of a failure.
func (c *Conn) sendLast() error {
	c.transport.SetWriteDeadline(time.Now().Add(closeTimeout))
	c.writeMutex.Lock()
	defer c.writeMutex.Unlock()
	holdsData := c.hasBacklog.Load()
	if !c.isCutShort.Load() {
		c.engine.close()
	}
	err := c.flush()
	if c.role.isClient && !c.hasRead.Load() {
		discardArrived(c.transport)
	}
	// A peer that has had all our data, or has ended, need not stay for close_notify.
	if c.peerIsDone.Load() || !holdsData && isDisconnect(err) {
		return nil
	}
	return err
}

// ignoreClosed is for a transport that a failed handshake has closed already.
func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
