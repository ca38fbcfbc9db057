package kemtls

// This file moves bytes between the engine and the transport.

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
)

const (
	smallBuffer = 4 << 10
	// A large buffer holds one write's records, or a whole flight of the handshake.
	largeBuffer = maxWrite + 8<<10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// input lets a connection that gets little wait with a small buffer of its own.
type input struct {
	small       []byte
	expectsMuch bool
}

// fill reads from the transport once, and tells the engine of its bytes or of its end.
func (c *Conn) fill() error {
	var buffer []byte
	if c.input.expectsMuch {
		large := largeBuffers.Get().(*[largeBuffer]byte)
		defer largeBuffers.Put(large)
		buffer = large[:]
	} else {
		if c.input.small == nil {
			c.input.small = make([]byte, smallBuffer)
		}
		buffer = c.input.small
	}
	n, err := c.transport.Read(buffer)
	if n >= smallBuffer || c.isOpen.Load() {
		c.input.expectsMuch = n >= smallBuffer
	}
	if n > 0 {
		// An error that came with the bytes comes again with the next read.
		return c.engine.receive(buffer[:n])
	} else if err == io.EOF {
		return c.engine.receiveEnd()
	}
	return err
}

// flush sends all the engine's outgoing bytes. What the transport does not take stays there. The
// caller holds writeMutex, or is running the handshake.
func (c *Conn) flush() error {
	buffer := largeBuffers.Get().(*[largeBuffer]byte)
	defer largeBuffers.Put(buffer)
	var sent int
	var failure error
	for {
		n, err := c.engine.outgoing(sent, buffer[:])
		if failure != nil {
			err = failure
		}
		if n == 0 || err != nil {
			c.hasBacklog.Store(n > 0)
			return err
		}
		sent, failure = c.transport.Write(buffer[:n])
	}
}

// flushLater has the outgoing bytes sent by another goroutine. A reader must not wait for that,
// since the peer may be unable to read until we do.
func (c *Conn) flushLater() {
	if c.isFlushDue.Swap(true) {
		return
	}
	go func() {
		c.writeMutex.Lock()
		defer c.writeMutex.Unlock()
		c.isFlushDue.Store(false)
		// The next Write or Close meets a failure again.
		c.flush()
	}()
}

// discardArrived empties a socket that is about to be closed, without waiting. TCP resets a
// connection that is closed with unread bytes, and drops what it had yet to send. For a client that
// only writes, another stack's tickets would be such bytes.
func discardArrived(transport net.Conn) {
	socket, ok := transport.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		buffer := largeBuffers.Get().(*[largeBuffer]byte)
		defer largeBuffers.Put(buffer)
		raw.Control(func(fd uintptr) { syscall.Recvfrom(int(fd), buffer[:], syscall.MSG_DONTWAIT) })
	}
}

func isDisconnect(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.ErrClosedPipe)
}
