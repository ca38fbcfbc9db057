package kemtls

import (
	"context"
	"net"
	"time"
)

// Dial connects as [net.Dial] does, and runs the handshake. If that fails with a cached key or a
// kept certificate, it dials again and does without.
func Dial(network, address string, config *Config) (*Conn, error) {
	return (&Dialer{Config: config}).dial(context.Background(), network, address)
}

// Dialer dials with a context, or with the options of a [net.Dialer].
type Dialer struct {
	// NetDialer may be nil. Its Timeout and Deadline cover the handshake too.
	NetDialer *net.Dialer
	Config    *Config
}

// Dial is like the function [Dial]. The result is a [*Conn].
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialContext suits http.Transport.DialTLSContext. The result is a [*Conn], on which ctx has no
// further effect.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (d *Dialer) dial(ctx context.Context, network, address string) (*Conn, error) {
	config, err := d.Config.load(true)
	if err != nil {
		return nil, err
	}
	dialer := d.NetDialer
	if dialer == nil {
		dialer = &net.Dialer{Timeout: config.handshakeTimeout}
	} else if deadline := deadlineOf(dialer); !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	// The path of a Unix socket has no host, and then needs Config.ServerName.
	host, _, _ := net.SplitHostPort(address)
	conn := ClientFor(nil, host, d.Config)
	conn.role.canRedial = true
	for err = errRedial; err == errRedial; {
		if conn.transport, err = dialer.DialContext(ctx, network, address); err != nil {
			break
		}
		if err = conn.handshakeInTime(ctx); err == nil {
			conn.isOpen.Store(true)
			return conn, nil
		}
		conn.transport.Close()
	}
	conn.engine.free()
	return nil, err
}

func deadlineOf(dialer *net.Dialer) time.Time {
	end := time.Now().Add(dialer.Timeout)
	if dialer.Timeout == 0 || !dialer.Deadline.IsZero() && dialer.Deadline.Before(end) {
		return dialer.Deadline
	}
	return end
}

// Listen reads the server's files, and listens as [net.Listen] does.
func Listen(network, address string, config *Config) (net.Listener, error) {
	if err := config.LoadServer(); err != nil {
		return nil, err
	}
	inner, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	return NewListener(inner, config), nil
}

// NewListener makes a [*Conn] of each connection that inner accepts. Its handshake waits for its
// first use, so a slow client holds up no other.
func NewListener(inner net.Listener, config *Config) net.Listener {
	return &listener{inner, config}
}

type listener struct {
	net.Listener
	config *Config
}

func (l *listener) Accept() (net.Conn, error) {
	transport, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Server(transport, l.config), nil
}
