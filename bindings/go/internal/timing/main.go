// Timing is the Go side of `kemtls-lab reproduce possession`. Its argument is the OID of a set of
// parameters. For each line "prove N" or "verify N" it does that N times on one thread, and writes
// the CPU time in nanoseconds. It verifies the proof that it made last.
package main

import (
	"fmt"
	"log"
	"os"
	"syscall"

	"kemtls/pop"
)

var context = []byte("lab.test")

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: timing OID")
	}
	parameters, err := pop.FindOID(os.Args[1])
	check(err)
	parameters = parameters.WithThreads(1)
	var key *pop.Key
	for {
		var verb string
		var count int
		if _, err := fmt.Scanln(&verb, &count); err != nil {
			return
		}
		start := cpuTime()
		for range count {
			switch {
			case verb == "prove":
				key, err = parameters.Generate(context, func([]byte) ([]byte, error) { return context, nil })
			case verb == "verify" && key != nil:
				err = parameters.Verify(key.Public, context, context, key.Proof)
			default:
				log.Fatalf("cannot %s now", verb)
			}
			check(err)
		}
		fmt.Println(cpuTime() - start)
	}
}
