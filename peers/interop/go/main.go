// The Go peer of the interoperability tests. It reads one order as JSON from standard input,
// makes or accepts connections on loopback with crypto/tls, and prints a line of JSON for each.
package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"
)

type order struct {
	Port             int // where to connect; without one, the peer is the server
	Connections      int
	Seconds          int // the limit for each connection
	Chain, Key, Root string
	Name             string
	Groups           []tls.CurveID
	Schemes          []tls.SignatureScheme
	ALPN             []string
	OnlyTLS12        bool
	HalfClose        bool
	KeyLog           string
	ExporterLabel    string
	ExporterLength   int
	Messages         []hexBytes
}

type report struct {
	Error            string
	Group            tls.CurveID
	Suite            uint16
	PeerLeaf         string
	ServerName, ALPN string
	Resumed, Retried bool
	Exported         string
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

func main() {
	var o order
	check(json.NewDecoder(os.Stdin).Decode(&o))
	config, limit := o.config(), time.Duration(o.Seconds)*time.Second
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: o.Port}

	open := func() (net.Conn, error) { return net.DialTimeout("tcp", address.String(), limit) }
	wrap, talk := tls.Client, o.ask
	if o.Port == 0 {
		listener, err := net.ListenTCP("tcp", address)
		check(err)
		fmt.Fprintln(os.Stderr, "listening on", listener.Addr())
		open = func() (net.Conn, error) {
			check(listener.SetDeadline(time.Now().Add(limit)))
			return listener.Accept()
		}
		wrap, talk = tls.Server, o.answer
	}

	for range o.Connections {
		socket, err := open()
		check(err)
		check(socket.SetDeadline(time.Now().Add(limit)))
		conn := wrap(socket, config)
		var result report
		if err := talk(conn); err != nil {
			result.Error = err.Error()
		} else {
			result = o.describe(conn.ConnectionState())
		}
		socket.Close()
		check(json.NewEncoder(os.Stdout).Encode(result))
	}
}

func (o *order) config() *tls.Config {
	keyLog, err := os.Create(o.KeyLog)
	check(err)
	config := &tls.Config{
		ServerName:         o.Name,
		CurvePreferences:   o.Groups,
		NextProtos:         o.ALPN,
		KeyLogWriter:       keyLog,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	if o.OnlyTLS12 {
		config.MaxVersion = tls.VersionTLS12
	}
	if o.Chain != "" {
		credential, err := tls.LoadX509KeyPair(o.Chain, o.Key)
		check(err)
		credential.SupportedSignatureAlgorithms = o.Schemes
		config.Certificates = []tls.Certificate{credential}
		// Go would withhold a certificate from a CA that the server does not name.
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			request.AcceptableCAs = nil
			if request.SupportsCertificate(&credential) != nil {
				return new(tls.Certificate), nil
			}
			return &credential, nil
		}
	}
	if o.Root != "" {
		root, err := os.ReadFile(o.Root)
		check(err)
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(root) {
			log.Fatal("no root can be read from ", o.Root)
		}
		config.RootCAs, config.ClientCAs = pool, pool
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

func (o *order) ask(conn *tls.Conn) error {
	var due []byte
	for _, message := range o.Messages {
		if _, err := conn.Write(message); err != nil {
			return err
		}
		if o.HalfClose {
			due = append(due, message...)
		} else if err := expect(io.LimitReader(conn, int64(len(message))), message); err != nil {
			return err
		}
	}
	if err := conn.CloseWrite(); err != nil {
		return err
	}
	return expect(conn, due)
}

func (o *order) answer(conn *tls.Conn) error {
	var source io.Reader = conn
	if o.HalfClose {
		all, err := io.ReadAll(conn)
		if err != nil {
			return err
		}
		source = bytes.NewReader(all)
	}
	if _, err := io.Copy(conn, source); err != nil {
		return err
	}
	return conn.CloseWrite()
}

func (o *order) describe(state tls.ConnectionState) report {
	exported, err := state.ExportKeyingMaterial(o.ExporterLabel, nil, o.ExporterLength)
	check(err)
	result := report{
		Group:      state.CurveID,
		Suite:      state.CipherSuite,
		ServerName: state.ServerName,
		ALPN:       state.NegotiatedProtocol,
		Resumed:    state.DidResume,
		Retried:    state.HelloRetryRequest,
		Exported:   hex.EncodeToString(exported),
	}
	if len(state.VerifiedChains) > 0 {
		result.PeerLeaf = hex.EncodeToString(state.VerifiedChains[0][0].Raw)
	}
	return result
}

func expect(source io.Reader, expected []byte) error {
	received, err := io.ReadAll(source)
	if err == nil && !bytes.Equal(received, expected) {
		return errors.New("other data came back")
	}
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
