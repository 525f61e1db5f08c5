"""A server's children that have done a job, and wait for another. Each has a line to the server."""

import select
import socket
from contextlib import suppress


class FreeChildren:
    def __init__(self) -> None:
        self.lines: list[socket.socket] = []  # the server's ends, also to the busy children

    def new_line(self) -> socket.socket:
        """Call before a fork. Returns the child's end."""
        servers, childs = socket.socketpair()
        self.lines.append(servers)
        return childs

    def _free(self) -> list[socket.socket]:
        """Also those that have ended."""
        return select.select(self.lines, [], [], 0)[0]

    def _close(self, line: socket.socket) -> None:
        self.lines.remove(line)
        line.close()

    def give(self, client: socket.socket) -> bool:
        """Whether one of them has taken this client's job."""
        for line in self._free():
            with suppress(OSError):
                if line.recv(1):
                    socket.send_fds(line, [b"."], [client.fileno()])
                    return True
            self._close(line)
        return False

    def dismiss(self) -> None:
        for line in self._free():
            self._close(line)

    def forget(self) -> None:
        """Call in a child, which must not keep the others' lines open."""
        while self.lines:
            self.lines.pop().close()


def say_free(line: socket.socket) -> None:
    line.send(b".")


def next_client(line: socket.socket) -> socket.socket | None:
    """None if the child is dismissed."""
    with suppress(OSError, ValueError):
        _, (client,), _, _ = socket.recv_fds(line, 1, 1)
        return socket.socket(fileno=client)
    return None
