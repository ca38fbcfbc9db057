"""Sockets behave as the ssl module's do, and end more carefully."""

import array
import contextlib
import os
import random
import select
import signal
import socket
import ssl
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

import kemtls
from kit import TIMEOUT, Pair, read_to_end, sockets, tcp_pair

Ends = tuple[kemtls.SSLSocket, kemtls.SSLSocket]

# This is more than the buffers of a connection hold.
LARGE = random.Random(1).randbytes(1 << 20) * 24


@pytest.fixture
def ends(client: kemtls.SSLContext, server: kemtls.SSLContext) -> Iterator[Ends]:
    with sockets(client, server) as pair:
        yield pair


@pytest.fixture(params=["kemtls", "openssl"])
def any_ends(request: pytest.FixtureRequest) -> Iterator[Ends]:
    """Runs a test on the ssl module's sockets too, which shows that it expects what they do."""
    prefix = "" if request.param == "kemtls" else "openssl_"
    with sockets(
        *(request.getfixturevalue(prefix + side) for side in ["client", "server"])
    ) as pair:
        yield pair


def read_exactly(sock: socket.socket, size: int) -> bytes:
    with sock.makefile("rb") as file:
        return file.read(size)


def test_a_read_that_times_out_loses_nothing(any_ends: Ends) -> None:
    near, far = any_ends
    near.settimeout(0.01)
    with pytest.raises(TimeoutError, match="The read operation timed out"):
        near.recv(10)
    far.sendall(b"late")
    near.settimeout(TIMEOUT)
    assert (near.recv(1), near.pending(), near.recv(0), near.recv(10)) == (b"l", 3, b"", b"ate")


def test_any_contiguous_buffer_will_do(any_ends: Ends) -> None:
    near, far = any_ends
    sent, received = array.array("I", range(4)), array.array("I", [9] * 5)
    assert near.send(sent) == far.recv_into(received) == 16
    assert list(received) == [0, 1, 2, 3, 9]
    with pytest.raises(TypeError):
        far.recv_into(b"read-only")
    with pytest.raises(ValueError, match="negative"):
        far.recv(-1)


def test_select_hears_of_every_record(any_ends: Ends) -> None:
    near, far = any_ends
    for byte in b"abc":
        near.sendall(bytes([byte]))
    for byte in b"abc":
        assert select.select([far], [], [], TIMEOUT)[0]
        assert far.recv(16384) == bytes([byte])


def test_a_socket_that_does_not_block_says_what_it_wants(any_ends: Ends) -> None:
    near, far = any_ends
    near.setblocking(False)
    with pytest.raises(ssl.SSLWantReadError) as raised:
        near.recv(1)
    assert raised.value.errno == ssl.SSL_ERROR_WANT_READ
    with pytest.raises(ssl.SSLWantWriteError):
        near.send(LARGE)
    with ThreadPoolExecutor() as pool:
        received, rest = pool.submit(read_exactly, far, len(LARGE)), memoryview(LARGE)
        while rest and select.select([], [near], [], TIMEOUT)[1]:
            with contextlib.suppress(ssl.SSLWantWriteError):
                rest = rest[near.send(rest) :]
        assert received.result() == LARGE


def test_plain_text_follows_unwrap(any_ends: Ends) -> None:
    near, far = any_ends
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: far.unwrap().sendall(b"plain"))
        assert near.unwrap().recv(10) == b"plain"


def test_a_signal_interrupts_a_read(any_ends: Ends) -> None:
    earlier = signal.signal(signal.SIGALRM, lambda *_: sys.exit())
    try:
        with pytest.raises(SystemExit):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            any_ends[0].recv(1)
    finally:
        signal.signal(signal.SIGALRM, earlier)


def test_a_handshake_times_out(client: kemtls.SSLContext) -> None:
    near, far = tcp_pair()
    near.settimeout(0.01)
    with far, pytest.raises(TimeoutError, match="handshake"):
        client.wrap_socket(near, server_hostname="localhost")


def test_one_thread_drives_both_handshakes(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    near, far = socket.socketpair()
    near.setblocking(False)
    far.setblocking(False)
    with (
        client.wrap_socket(near, False, False, server_hostname="localhost") as ours,
        server.wrap_socket(far, True, False) as theirs,
    ):
        assert (ours.negotiated, ours.cipher()) == (None, None)
        for side in [ours, theirs, ours]:
            with pytest.raises(ssl.SSLWantReadError):
                side.do_handshake()
        theirs.do_handshake()
        ours.do_handshake()
        assert isinstance(ours, ssl.SSLSocket)
        assert ours.context is client


def test_a_socket_may_be_wrapped_before_it_connects_or_accepts(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    with (
        ThreadPoolExecutor() as pool,
        server.wrap_socket(socket.create_server(("127.0.0.1", 0)), True) as listener,
        client.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as ours,
    ):
        listener.settimeout(TIMEOUT)
        accepted = pool.submit(listener.accept)
        ours.connect(listener.getsockname())
        with accepted.result()[0] as theirs:
            theirs.sendall(b"all")
        assert read_to_end(ours) == b"all"


def test_one_thread_reads_while_another_writes_from_the_handshake_on(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    near, far = tcp_pair()
    with (
        ThreadPoolExecutor(4) as pool,
        client.wrap_socket(near, False, False, server_hostname="localhost") as ours,
        server.wrap_socket(far, True, False) as theirs,
    ):
        reads = [pool.submit(read_exactly, end, len(LARGE)) for end in (ours, theirs)]
        writes = [pool.submit(end.sendall, LARGE) for end in (ours, theirs)]
        assert [write.result() for write in writes] == [None, None]
        assert all(read.result() == LARGE for read in reads)


def test_an_interrupted_write_must_be_repeated_and_else_ends_in_a_cut(ends: Ends) -> None:
    near, far = ends
    near.settimeout(0.01)
    with pytest.raises(TimeoutError, match="write"):
        near.sendall(LARGE)
    with pytest.raises(ssl.SSLError, match="BAD_WRITE_RETRY"):
        near.sendall(bytes(len(LARGE)))
    near.close()
    with pytest.raises((ssl.SSLEOFError, ConnectionResetError)):
        read_to_end(far)


def test_all_that_was_sent_before_close_arrives(ends: Ends) -> None:
    near, far = ends
    with ThreadPoolExecutor() as pool:
        received = pool.submit(read_to_end, far)
        near.sendall(LARGE)
        near.close()
        assert received.result() == LARGE


def test_the_other_direction_stays_encrypted_after_shutdown(ends: Ends) -> None:
    near, far = ends
    near.sendall(b"question")
    near.shutdown(socket.SHUT_WR)
    assert read_to_end(far) == b"question"
    far.sendall(b"answer")
    far.close()
    assert read_to_end(near) == b"answer"


def test_a_cut_raises_after_the_data_unless_it_is_suppressed(ends: Ends) -> None:
    near, far = ends
    far.sendall(b"part")
    socket.socket.shutdown(far, socket.SHUT_WR)
    assert near.recv(10) == b"part"
    with pytest.raises(ssl.SSLEOFError):
        near.recv(10)
    vars(near)["suppress_ragged_eofs"] = True
    assert near.recv(10) == b""


def test_an_exception_in_a_with_block_leaves_a_cut(ends: Ends) -> None:
    near, far = ends
    with contextlib.suppress(KeyError), far:
        raise KeyError
    with pytest.raises(ssl.SSLEOFError):
        near.recv(10)


def test_unwrap_leaves_unread_data_to_be_read(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    pair = Pair(client, server)
    pair.server.write(b"more")
    with pytest.raises(ssl.SSLError, match="APPLICATION_DATA_AFTER_CLOSE_NOTIFY"):
        pair.client.unwrap()
    assert pair.client.read() == b"more"
    pair.server.unwrap()
    pair.down.write(b"plain")
    pair.client.unwrap()
    assert pair.down.read() == b"plain"


def test_a_changed_record_is_refused(client: kemtls.SSLContext, server: kemtls.SSLContext) -> None:
    pair = Pair(client, server)
    pair.client.write(b"data")
    record = pair.up.read()
    pair.up.write(record[:-1] + bytes([record[-1] ^ 1]))
    with pytest.raises(ssl.SSLError, match="PROTOCOL"):
        pair.server.read()
    with pytest.raises(ssl.SSLError, match="bad_record_mac"):
        pair.client.read()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_only_the_process_that_goes_on_after_a_fork_sends_close_notify(ends: Ends) -> None:
    near, far = ends
    child = os.fork()
    if child == 0:
        try:
            far.sendall(far.recv(10))
            far.close()
        finally:
            os._exit(0)
    far.close()
    near.sendall(b"echo")
    assert read_to_end(near) == b"echo"
    os.waitpid(child, 0)


def test_a_daemon_thread_in_a_read_lets_the_program_end() -> None:
    program = """if True:
        import socket, threading, kemtls
        context = kemtls.server_context(cert="server.pem", key="server.key")
        near, far = socket.socketpair()
        threading.Thread(target=context.wrap_socket, args=(far, True), daemon=True).start()
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=TIMEOUT)


def test_other_threads_run_during_a_computation() -> None:
    started, has_run = threading.Event(), threading.Event()

    def run() -> None:
        started.wait()
        has_run.set()

    thread = threading.Thread(target=run)
    thread.start()
    interval = sys.getswitchinterval()
    # The interpreter then never takes the GIL from this thread, so only the call can give it up.
    sys.setswitchinterval(10 * TIMEOUT)
    try:
        started.set()
        kem = kemtls.kem("HQC-5")
        assert any(kem.generate() and has_run.is_set() for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()
