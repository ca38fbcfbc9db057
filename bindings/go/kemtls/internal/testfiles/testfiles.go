// Package testfiles runs tests among the certificates that `cargo xtask bindings` makes.
package testfiles

import (
	"log"
	"os"
	"testing"
)

// Main runs the tests in the folder that KEMTLS_TEST_FILES names.
func Main(m *testing.M) {
	if err := os.Chdir(os.Getenv("KEMTLS_TEST_FILES")); err != nil {
		log.Fatal("run these tests with `cargo xtask bindings go`: ", err)
	}
	m.Run()
}
