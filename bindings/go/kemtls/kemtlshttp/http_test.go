package kemtlshttp_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"kemtls"
	"kemtls/internal/testfiles"
	"kemtls/kemtlshttp"
)

func TestMain(m *testing.M) { testfiles.Main(m) }

// start serves an echo, with a header that says what the handler saw, and gives its URL.
func start(t *testing.T, serve func(*http.Server, net.Listener, *kemtls.Config) error) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Seen", r.Proto+" "+r.TLS.NegotiatedProtocol+" "+r.TLS.PeerCertificates[0].DNSNames[0])
		if conn := kemtlshttp.Conn(r); conn != nil {
			w.Header().Add("Seen", conn.Negotiated().Protocol)
		}
		w.Write(body)
	})}
	t.Cleanup(func() { server.Close() })
	go serve(server, listener, &kemtls.Config{Cert: "server.pem", Key: "server.key", ClientCA: "ca/root.pem"})
	return fmt.Sprintf("https://%s/", listener.Addr())
}

func clientConfig(alpn ...string) *kemtls.Config {
	return &kemtls.Config{CA: "ca/root.pem", ServerName: "localhost", Cert: "client.pem", Key: "client.key", ALPN: alpn}
}

// post makes several large requests at once.
func post(t *testing.T, transport *http.Transport, url, wanted string) {
	defer transport.CloseIdleConnections()
	var requests sync.WaitGroup
	for i := range 4 {
		requests.Add(1)
		go func() {
			defer requests.Done()
			sent := strings.Repeat(fmt.Sprint(i), 300_000)
			response, err := (&http.Client{Transport: transport}).Post(url, "text/plain", strings.NewReader(sent))
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if seen := strings.Join(response.Header["Seen"], " "); seen != wanted || string(body) != sent {
				t.Errorf("the server saw %q, and %d bytes came back: %v", seen, len(body), err)
			}
		}()
	}
	requests.Wait()
}

func TestOneServerSpeaksBothVersionsAndKnowsItsClient(t *testing.T) {
	url := start(t, kemtlshttp.Serve)
	post(t, kemtlshttp.NewTransport(clientConfig()), url, "HTTP/1.1 http/1.1 client.test kemtls")
	post(t, kemtlshttp.NewTransport(clientConfig("h2")), url, "HTTP/2.0 h2 client.test kemtls")
}

func TestHTTP1NeedsOnlyAListenerAndADialer(t *testing.T) {
	url := start(t, func(server *http.Server, inner net.Listener, config *kemtls.Config) error {
		return server.Serve(kemtls.NewListener(inner, config))
	})
	dialer := &kemtls.Dialer{Config: clientConfig()}
	post(t, &http.Transport{DialTLSContext: dialer.DialContext}, url, "HTTP/1.1  client.test")
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestARefusalKeepsItsCauseAndIsLogged(t *testing.T) {
	logged := make(lines, 1)
	url := start(t, func(server *http.Server, inner net.Listener, config *kemtls.Config) error {
		server.ErrorLog = log.New(logged, "", 0)
		return kemtlshttp.Serve(server, inner, config)
	})
	config := clientConfig()
	config.CA = "other/root.pem"
	_, err := (&http.Client{Transport: kemtlshttp.NewTransport(config)}).Get(url)
	if !errors.Is(err, kemtls.ErrUntrusted) {
		t.Fatal(err)
	}
	if line := <-logged; !strings.Contains(line, "unknown_ca") {
		t.Fatal(line)
	}
}

func TestClientAuthenticationMeantForCryptoTLSIsRefused(t *testing.T) {
	server := &http.Server{Addr: "127.0.0.1:0", TLSConfig: &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}}
	err := kemtlshttp.ListenAndServe(server, &kemtls.Config{Cert: "server.pem", Key: "server.key"})
	if !errors.Is(err, kemtls.ErrConfig) {
		t.Fatal(err)
	}
}
