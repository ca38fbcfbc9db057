// Package kemtlshttp carries net/http over kemtls, with HTTP/2.
//
// HTTP/1.1 needs only a listener or a dialer of package kemtls. But net/http chooses HTTP/2 by ALPN
// only over a *tls.Conn, and speaks it otherwise only where it sees no TLS. So this package hides the
// TLS from it, and fills in Request.TLS itself.
package kemtlshttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"kemtls"
)

// NewTransport gives a transport for https URLs. It speaks HTTP/2 alone if config.ALPN is "h2" alone,
// and otherwise HTTP/1.1. Do not set its Proxy: net/http would use crypto/tls through that.
// Its TLSClientConfig has no effect.
func NewTransport(config *kemtls.Config) *http.Transport {
	config = config.Clone()
	isHTTP2 := slices.Equal(config.ALPN, []string{"h2"})
	if !isHTTP2 {
		config.ALPN = []string{"http/1.1"}
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!isHTTP2)
	protocols.SetUnencryptedHTTP2(isHTTP2)
	dialer := &kemtls.Dialer{Config: config}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return hide(conn.(*kemtls.Conn)), nil
	}
	return &http.Transport{DialTLSContext: dial, Protocols: protocols, IdleConnTimeout: 90 * time.Second}
}

// checksClients tells whether crypto/tls would turn some clients away under this configuration.
func checksClients(config *tls.Config) bool {
	return config != nil && (config.ClientAuth != tls.NoClientCert || config.VerifyPeerCertificate != nil ||
		config.VerifyConnection != nil || config.GetConfigForClient != nil)
}

// ListenAndServe is like the server's ListenAndServeTLS. See [Serve].
func ListenAndServe(server *http.Server, config *kemtls.Config) error {
	inner, err := net.Listen("tcp", cmp.Or(server.Addr, ":https"))
	if err != nil {
		return err
	}
	return Serve(server, inner, config)
}

// Serve is like the server's ServeTLS: it takes plain connections from inner, and serves HTTP/2 and
// HTTP/1.1 over kemtls. It wraps the server's Handler and ConnContext and sets its Protocols, so call
// it once for a server, before any other use.
func Serve(server *http.Server, inner net.Listener, config *kemtls.Config) error {
	if checksClients(server.TLSConfig) {
		inner.Close()
		return &kemtls.Error{Cause: kemtls.ErrConfig, Message: "Server.TLSConfig has no effect: use Config.ClientCA"}
	}
	config = config.Clone()
	if len(config.ALPN) == 0 {
		config.ALPN = []string{"h2", "http/1.1"}
	}
	if err := config.LoadServer(); err != nil {
		inner.Close()
		return err
	}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(!slices.Equal(config.ALPN, []string{"h2"}))
	server.Protocols.SetUnencryptedHTTP2(slices.Contains(config.ALPN, "h2"))

	connContext := server.ConnContext
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		return context.WithValue(ctx, connKey{}, conn)
	}
	handler := server.Handler
	if handler == nil {
		handler = http.DefaultServeMux
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, ok := r.Context().Value(connKey{}).(*hidden); ok {
			r.TLS = conn.state()
		}
		handler.ServeHTTP(w, r)
	})
	return server.Serve(listener{inner, config, cmp.Or(server.ErrorLog, log.Default())})
}

// Conn gives the connection that brought a request to [Serve], as for its Negotiated and its Peer. It
// is nil for any other request.
func Conn(r *http.Request) *kemtls.Conn {
	if conn, ok := r.Context().Value(connKey{}).(*hidden); ok {
		return conn.conn
	}
	return nil
}

type connKey struct{}

// hidden is a connection without the method ConnectionState.
type hidden struct {
	net.Conn
	conn  *kemtls.Conn
	state func() *tls.ConnectionState
	// logFailure reports a server's failed handshake once, as net/http does for crypto/tls.
	logFailure func()
}

func hide(conn *kemtls.Conn) *hidden {
	state := sync.OnceValue(func() *tls.ConnectionState {
		state := conn.ConnectionState()
		return &state
	})
	return &hidden{Conn: conn, conn: conn, state: state, logFailure: func() {}}
}

func (h *hidden) Read(buffer []byte) (int, error) {
	n, err := h.conn.Read(buffer)
	if err != nil {
		h.logFailure()
	}
	return n, err
}

func (h *hidden) CloseWrite() error { return h.conn.CloseWrite() }

type listener struct {
	net.Listener
	config *kemtls.Config
	log    *log.Logger
}

func (l listener) Accept() (net.Conn, error) {
	transport, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	h := hide(kemtls.Server(transport, l.config))
	h.logFailure = sync.OnceFunc(func() {
		if err := h.conn.Handshake(); err != nil {
			l.log.Printf("http: TLS handshake error from %s: %v", h.RemoteAddr(), err)
		}
	})
	return h, nil
}
