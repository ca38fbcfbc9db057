// Acme gets a KEM certificate from `kemtls acme serve` with a stock ACME client. A KEM key cannot sign
// its request, so the request carries a proof of possession, and nothing else in ACME changes.
//
//	go run ./acme -directory https://localhost:14000/directory -ca ca/root.pem -name localhost -out server
package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/acme"

	"kemtls"
	"kemtls/kemtlshttp"
)

var (
	directory  = flag.String("directory", "", "the URL of the CA's directory")
	ca         = flag.String("ca", "", "the roots of the CA's own HTTPS certificate")
	name       = flag.String("name", "", "the name to certify")
	kem        = flag.String("alg", "MLKEM768-X25519", "the KEM of the new key")
	httpListen = flag.String("http-listen", "127.0.0.1:80", "where to answer http-01")
	out        = flag.String("out", "", "write the chain and the key to `PREFIX`.pem and PREFIX.key")
)

func main() {
	if flag.Parse(); *directory == "" || *name == "" || *out == "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	accountKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	// The CA's HTTPS goes through kemtls too, since crypto/tls cannot check a post-quantum chain.
	https := &http.Client{Transport: kemtlshttp.NewTransport(&kemtls.Config{CA: *ca})}
	client := &acme.Client{Key: accountKey, DirectoryURL: *directory, HTTPClient: https}
	if _, err := client.Register(ctx, &acme.Account{}, acme.AcceptTOS); err != nil {
		return err
	}
	order, err := client.AuthorizeOrder(ctx, acme.DomainIDs(*name))
	if err != nil {
		return err
	}
	for _, url := range order.AuthzURLs {
		if err := authorize(ctx, client, url); err != nil {
			return err
		}
	}
	if _, err := client.WaitOrder(ctx, order.URI); err != nil {
		return err
	}

	// This call takes the place of making a key and of x509.CreateCertificateRequest.
	request, keyPEM, err := kemtls.NewRequest(*kem, *name)
	if err != nil {
		return err
	}
	defer clear(keyPEM)
	chain, _, err := client.CreateOrderCert(ctx, order.FinalizeURL, request, true)
	if err != nil {
		return err
	}
	var chainPEM []byte
	for _, der := range chain {
		chainPEM = append(chainPEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	if err := create(*out+".key", keyPEM, 0o600); err != nil {
		return err
	}
	return create(*out+".pem", chainPEM, 0o644)
}

// authorize answers an http-01 challenge.
func authorize(ctx context.Context, client *acme.Client, url string) error {
	authorization, err := client.GetAuthorization(ctx, url)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	index := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == "http-01" })
	if index < 0 {
		return fmt.Errorf("the CA offers no http-01 for %s", authorization.Identifier.Value)
	}
	challenge := authorization.Challenges[index]
	answer, err := client.HTTP01ChallengeResponse(challenge.Token)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *httpListen)
	if err != nil {
		return err
	}
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != client.HTTP01ChallengePath(challenge.Token) {
			http.NotFound(w, r)
			return
		}
		io.WriteString(w, answer)
	}))
	if _, err := client.Accept(ctx, challenge); err != nil {
		return err
	}
	_, err = client.WaitAuthorization(ctx, url)
	return err
}

// create writes a new file, and replaces none.
func create(path string, content []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
