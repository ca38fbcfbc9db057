package kemtls

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
)

// Handshake runs the handshake, unless that is done. Read and Write call it by themselves.
func (c *Conn) Handshake() error {
	return c.HandshakeContext(context.Background())
}

// HandshakeContext is like [Conn.Handshake]. If ctx ends first, or Config.HandshakeTimeout passes,
// the transport is closed. Once the handshake is done, ctx has no effect.
func (c *Conn) HandshakeContext(ctx context.Context) error {
	if c.isOpen.Load() {
		return nil
	}
	// Another goroutine may be running the handshake, under another context.
	transport := c.transport
	stop := context.AfterFunc(ctx, func() {
		if !c.isOpen.Load() {
			transport.Close()
		}
	})
	c.handshakeMutex.Lock()
	defer c.handshakeMutex.Unlock()
	stop()
	if c.handshakeErr == nil && !c.isOpen.Load() {
		c.handshakeErr = c.handshakeInTime(ctx)
		c.isOpen.Store(c.handshakeErr == nil)
	}
	return c.handshakeErr
}

// handshakeInTime runs the handshake over the current transport, and may give errRedial.
func (c *Conn) handshakeInTime(ctx context.Context) error {
	if c.role.isClient && c.role.serverName == "" {
		return &Error{Cause: ErrConfig, Message: "a client needs Config.ServerName"}
	}
	config, err := c.config.load(c.role.isClient)
	if err != nil {
		return err
	}
	if err := c.engine.start(config, c.role); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, config.handshakeTimeout)
	defer cancel()
	transport := c.transport
	stop := context.AfterFunc(limited, func() { transport.Close() })
	err = c.exchangeFlights()
	switch isInTime := stop(); {
	case isInTime && err == nil:
		c.report, c.peer, err = c.engine.describe()
		return err
	case isInTime:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case err == errRedial:
		return err
	default:
		message := fmt.Sprintf("the handshake timed out: the limit is %v", config.handshakeTimeout)
		return &Error{Cause: ErrTimeout, Message: message}
	}
}

func (c *Conn) exchangeFlights() error {
	for {
		step := c.engine.handshake()
		if step == errRedial {
			return step
		}
		// If the peer has gone, what it sent before says more than the failed write.
		err := c.flush()
		if isDisconnect(err) {
			err = nil
		}
		if step == nil {
			return err
		} else if step != errWantRead {
			return step
		}
		if err == nil {
			err = c.fill()
		}
		if err != nil {
			return c.afterLostTransport(err)
		}
	}
}

// afterLostTransport lets the engine learn from the failure, and ask for another dial.
func (c *Conn) afterLostTransport(cause error) error {
	c.engine.receiveEnd()
	if step := c.engine.handshake(); step == errRedial || errors.Is(step, ErrKeptCertificateDeclined) {
		return step
	}
	if errors.Is(cause, os.ErrDeadlineExceeded) {
		return finalTimeout{cause}
	}
	return cause
}

// finalTimeout is a deadline that a handshake missed. A caller must not try again after it.
type finalTimeout struct{ error }

var _ net.Error = finalTimeout{}

func (e finalTimeout) Unwrap() error   { return e.error }
func (e finalTimeout) Timeout() bool   { return true }
func (e finalTimeout) Temporary() bool { return false }
