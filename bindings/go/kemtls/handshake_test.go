package kemtls_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kemtls"
)

func read(t *testing.T, name string) []byte {
	content, err := os.ReadFile(name)
	check(t, err)
	return content
}

func TestBothSidesDescribeAMutualHandshakeEvenAfterClose(t *testing.T) {
	ofClient := &kemtls.Config{
		CAPEM: read(t, "ca/root.pem"), ServerName: "localhost", ALPN: []string{"a", "b"},
		Certificates: []kemtls.Certificate{{CertPEM: read(t, "client.pem"), KeyPEM: read(t, "client.key")}},
	}
	ofServer := serverConfig()
	ofServer.ClientCA, ofServer.ALPN = "ca/root.pem", []string{"b"}
	client, server := connected(t, ofClient, ofServer)
	ours, err := client.ExportKeyingMaterial("label", nil, 32)
	theirs, _ := server.ExportKeyingMaterial("label", nil, 32)
	if err != nil || !bytes.Equal(ours, theirs) || bytes.Equal(ours, make([]byte, 32)) {
		t.Fatal("the exported keys are wrong: ", err)
	}
	client.Close()
	server.Close()
	agreed, state := client.Negotiated(), server.ConnectionState()
	if agreed.Protocol != "kemtls" || agreed.ALPN != "b" || agreed.ClientAuth != "MLKEM768-X25519" {
		t.Fatalf("%+v", agreed)
	}
	if server.Peer().Names[0] != "client.test" || state.PeerCertificates[0].DNSNames[0] != "client.test" ||
		state.ServerName != "localhost" || tls.CipherSuiteName(state.CipherSuite) != agreed.CipherSuite {
		t.Fatalf("%+v", state)
	}
	if shown := fmt.Sprintf("%v %#v %s", ofClient, ofClient, ofClient.Certificates); len(shown) > 100 {
		t.Fatal("a key can be printed")
	}
}

func TestDialGoesWithoutACachedKeyOnWhichTheServerHangsUp(t *testing.T) {
	var dials atomic.Int32
	ofClient, ofServer := clientConfig(), serverConfig()
	ofClient.CacheInMemory = true
	address := serve(t, func(transport net.Conn) {
		if dials.Add(1) == 3 {
			transport.Close()
		}
		echo(transport, ofServer)
	})
	for _, wanted := range []string{"kemtls false", "kemtls-pdk false", "kemtls true", "kemtls-pdk false"} {
		conn, err := kemtls.Dial("tcp", address, ofClient)
		check(t, err)
		if agreed := conn.Negotiated(); fmt.Sprintf("%s %t", agreed.Protocol, agreed.StoredKeyDeclined) != wanted {
			t.Fatalf("wanted %s: %+v", wanted, agreed)
		}
		conn.Close()
	}
}

func TestASilentServerIsLeftAtTheFirstLimit(t *testing.T) {
	address, short := listen(t).Addr().String(), 20*time.Millisecond
	config := clientConfig()
	config.HandshakeTimeout = short
	_, err := (&kemtls.Dialer{Config: config, NetDialer: new(net.Dialer)}).Dial("tcp", address)
	expect(t, err, kemtls.ErrTimeout)

	_, err = (&kemtls.Dialer{Config: clientConfig(), NetDialer: &net.Dialer{Timeout: short}}).Dial("tcp", address)
	if timeout, ok := err.(net.Error); !ok || !timeout.Timeout() || errors.Is(err, kemtls.ErrTimeout) {
		t.Fatalf("the error is %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(short, cancel)
	_, err = (&kemtls.Dialer{Config: clientConfig()}).DialContext(ctx, "tcp", address)
	expect(t, err, context.Canceled)

	transport, _ := sockets(t)
	conn := kemtls.Client(transport, clientConfig())
	conn.SetDeadline(time.Now().Add(short))
	_, err = conn.Read(make([]byte, 1))
	expect(t, err, os.ErrDeadlineExceeded)
}

func TestAContextHasNoEffectAfterTheHandshake(t *testing.T) {
	ofServer := serverConfig()
	address := serve(t, func(transport net.Conn) { echo(transport, ofServer) })
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := (&kemtls.Dialer{Config: clientConfig()}).DialContext(ctx, "tcp", address)
	check(t, err)
	defer conn.Close()
	cancel()
	io.WriteString(conn, "a")
	_, err = conn.Read(make([]byte, 1))
	check(t, err)
}

func TestCryptoTLSIsServedOnTheSamePortAsKEMTLS(t *testing.T) {
	ofServer := serverConfig()
	ofServer.Certificates = []kemtls.Certificate{{Cert: "theirs/server.pem", Key: "theirs/server.key"}}
	address := serve(t, func(transport net.Conn) { echo(transport, ofServer) })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(read(t, "theirs/root.pem"))
	stock, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: "localhost"})
	check(t, err)
	defer stock.Close()
	io.WriteString(stock, "a")
	_, err = stock.Read(make([]byte, 1))
	check(t, err)
}

func TestMistakesInAConfigAreErrorsThatNameThem(t *testing.T) {
	for words, change := range map[string]func(*kemtls.Config){
		"absent.pem":               func(c *kemtls.Config) { c.Cert = "absent.pem" },
		"does not belong":          func(c *kemtls.Config) { c.Key = "client.key" },
		"client_ca_pem: the value": func(c *kemtls.Config) { c.ClientCAPEM = []byte{} },
		"as client_ca":             func(c *kemtls.Config) { c.CA = "ca/root.pem" },
		"unknown requirement":      func(c *kemtls.Config) { c.Require = []string{"pq"} },
		"holds a comma":            func(c *kemtls.Config) { c.ALPN = []string{"h2,http/1.1"} },
		"NUL":                      func(c *kemtls.Config) { c.ClientCA = "ca/root.pem\x00.txt" },
		"max_chain":                func(c *kemtls.Config) { c.MaxChain = -1 },
	} {
		config := serverConfig()
		change(config)
		if _, err := kemtls.Listen("tcp", "127.0.0.1:0", config); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("the error is %v, and should hold %q", err, words)
		}
	}
	_, err := kemtls.Listen("tcp", "127.0.0.1:0", nil)
	expect(t, err, kemtls.ErrConfig)
	transport, _ := sockets(t)
	expect(t, kemtls.Client(transport, nil).Handshake(), kemtls.ErrConfig)
}

func TestCloneCopiesEveryField(t *testing.T) {
	config := new(kemtls.Config)
	for _, declared := range reflect.VisibleFields(reflect.TypeFor[kemtls.Config]()) {
		switch field := reflect.ValueOf(config).Elem().FieldByIndex(declared.Index); {
		case !declared.IsExported():
		case field.Kind() == reflect.String:
			field.SetString(declared.Name)
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Kind() == reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		case field.Kind() == reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		default:
			field.SetInt(int64(declared.Index[0]))
		}
	}
	if !reflect.DeepEqual(config, config.Clone()) {
		t.Fatal("the clone differs")
	}
}
