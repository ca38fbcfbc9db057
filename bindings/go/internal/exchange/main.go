// Exchange is the Go side of `cargo xtask possession`. Both contexts are as in its Rust side.
//
//	exchange generate OID    writes the public key, the proof and the private key
//	exchange verify OID      reads a public key and a proof, and writes the verdict
//	exchange time OID        for each byte read, proves and verifies, and writes the microseconds
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"kemtls/pop"
)

var ctx1 = []byte("example.com")

func ctx2(public []byte) ([]byte, error) { return slices.Concat(ctx1, public), nil }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: exchange generate|verify|time OID")
	}
	p := must(pop.FindOID(os.Args[2])).WithThreads(1)
	verify := func(public, proof []byte) error { return p.Verify(public, ctx1, must(ctx2(public)), proof) }
	switch os.Args[1] {
	case "generate":
		key := must(p.Generate(ctx1, ctx2))
		must(os.Stdout.Write(slices.Concat(key.Public, key.Proof, key.Private)))
	case "verify":
		input := must(io.ReadAll(os.Stdin))
		fmt.Print(verify(input[:p.PublicKeyLen()], input[p.PublicKeyLen():]))
	case "time":
		for {
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				return
			}
			start := time.Now()
			key := must(p.Generate(ctx1, ctx2))
			must(0, verify(key.Public, key.Proof))
			fmt.Println(time.Since(start).Microseconds())
		}
	default:
		log.Fatalf("no such command: %s", os.Args[1])
	}
}
