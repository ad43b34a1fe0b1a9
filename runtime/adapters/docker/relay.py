"""Relays one address and port from the private engine's network to the same address and port on the host.

Usage: relay.py NAMESPACE ADDRESS PORT OPEN_FILE ENGINE_PID_FILE. While OPEN_FILE exists the relay serves
containers too, and otherwise only the engine's own process. Port 53 is also relayed over UDP.
It runs as a process of its own, to outlive HerAgent as jobs do, and imports only the standard library.
"""

import ctypes
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

READY = "relaying"
_CLONE_NEWNET = 0x40000000
_DNS_PORT, _DNS_SECONDS = 53, 10
_MOST_CLIENTS = 256
# A client of "localhost" tries no second address once the first has accepted, so the relay does that for it.
_OTHER_LOOPBACK = {"127.0.0.1": "::1", "::1": "127.0.0.1"}
_places = threading.Semaphore(_MOST_CLIENTS)


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "Cannot enter the network namespace")


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    def guarded() -> None:
        try:
            with suppress(OSError):
                work(*arguments)
        finally:
            _places.release()

    _places.acquire()
    threading.Thread(target=guarded, daemon=True).start()


def _is_the_engine(client: socket.socket, pid_file: Path) -> bool:
    """Returns whether the other end of this connection is among the engine's open files."""
    process = Path("/proc", pid_file.read_text())
    ports = [f":{end[1]:04X}" for end in (client.getpeername(), client.getsockname())]
    held: set[str] = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            held.add(os.readlink(descriptor))
    table = process / ("net/tcp" if client.family == socket.AF_INET else "net/tcp6")
    rows = (line.split() for line in table.read_text().splitlines()[1:])
    owners = [row[9] for row in rows if [row[1][-5:], row[2][-5:]] == ports and row[9] != "0"]
    return bool(owners) and all(f"socket:[{inode}]" in held for inode in owners)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _relay_stream(client: socket.socket, address: str, port: int, open_file: Path, pid_file: Path) -> None:
    with client:
        if not (open_file.exists() or _is_the_engine(client, pid_file)):
            return
        try:
            server = socket.create_connection((address, port))
        except ConnectionRefusedError:
            server = socket.create_connection((_OTHER_LOOPBACK.get(address, address), port))
        with server:
            answers = threading.Thread(target=_copy, args=(server, client), daemon=True)
            answers.start()
            _copy(client, server)
            answers.join()


def _relay_question(listener: socket.socket, question: bytes, asker: tuple[str, int]) -> None:
    with socket.socket(listener.family, socket.SOCK_DGRAM) as resolver:
        resolver.settimeout(_DNS_SECONDS)
        resolver.connect(listener.getsockname())
        resolver.send(question)
        listener.sendto(resolver.recv(1 << 16), asker)


def _relay_questions(listener: socket.socket) -> None:
    while True:
        _in_background(_relay_question, listener, *listener.recvfrom(1 << 16))


def serve(namespace: Path, address: str, port: int, open_file: Path, pid_file: Path) -> None:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    # A socket stays in the namespace in which it was made.
    with open("/proc/self/ns/net") as outside, namespace.open() as inside:
        _enter(inside.fileno())
        streams = socket.create_server((address, port), family=family, backlog=1024)
        questions = socket.socket(family, socket.SOCK_DGRAM)
        _enter(outside.fileno())
    if port == _DNS_PORT:
        questions.bind((address, port))
        _in_background(_relay_questions, questions)
    print(READY, flush=True)
    while True:
        _in_background(_relay_stream, streams.accept()[0], address, port, open_file, pid_file)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]), Path(sys.argv[5]))
