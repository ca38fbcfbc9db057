// Peer is Go's client and server in the test matrix. xtask/src/bindings/matrix.rs says what they do.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"

	"kemtls"
)

func main() {
	config := configure(os.Args[2:])
	if os.Args[1] == "client" {
		config.ServerName = os.Args[3]
		conn, err := kemtls.Dial("tcp", "127.0.0.1:"+os.Args[2], config)
		if err == nil {
			err = ask(conn)
		}
		finish(conn, err)
		return
	}
	listener, err := kemtls.Listen("tcp", "127.0.0.1:0", config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		finish(conn.(*kemtls.Conn), answer(conn.(*kemtls.Conn)))
	}
}

func configure(arguments []string) *kemtls.Config {
	options := map[string]string{}
	for _, argument := range arguments {
		name, value, _ := strings.Cut(argument, "=")
		options[name] = value
	}
	list := func(name string) []string {
		return strings.FieldsFunc(options[name], func(r rune) bool { return r == ',' })
	}
	return &kemtls.Config{
		CA: options["ca"], Cert: options["cert"], Key: options["key"], Cache: options["cache"],
		ServerKey: options["server_key"], ClientCA: options["client_ca"],
		CRL: list("crl"), Require: list("require"), ALPN: list("alpn"),
	}
}

func ask(conn *kemtls.Conn) error {
	if _, err := io.Copy(conn, os.Stdin); err != nil {
		return err
	}
	reply, err := io.ReadAll(conn)
	if err != nil {
		return err
	}
	os.Stdout.Write(reply)
	return conn.CloseWrite()
}

func answer(conn *kemtls.Conn) error {
	line, err := bufio.NewReader(conn).ReadBytes('\n')
	if err == nil {
		_, err = conn.Write(line)
	}
	if err == nil {
		err = conn.CloseWrite()
	}
	if err == nil {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

func finish(conn *kemtls.Conn, err error) {
	var outcome any = map[string]string{"error": "io"}
	var cause kemtls.Cause
	if err == nil {
		outcome = conn.Negotiated()
	} else if errors.As(err, &cause) {
		outcome = map[string]string{"error": cause.Name()}
	}
	json.NewEncoder(os.Stdout).Encode(outcome)
	if conn != nil {
		conn.Close()
	}
}
