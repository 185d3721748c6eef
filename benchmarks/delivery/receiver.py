"""The webhook receiver, in a process of its own. It notes when each fire arrives.

It shares the machine with the sender that is being measured, so it reads no more of HTTP than the
benchmarks' clients use. A web framework would cost it several times the CPU.

    POST /hooks/USER   notes the time and the body
    POST /slow/USER    the same, but answers late, so that a killed sender is in mid-call
    POST /dead         never answers
    GET /count         how many have arrived
    GET /arrivals      each one's time and fire, which are then forgotten
"""

import asyncio
import re
import sys

import msgspec

from tests.servers import HOST
from tocsin import times

_SLOW_SEC = 0.4
_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)

arrivals: list[tuple[int, bytes]] = []


def reply_to(path: bytes, body: bytes) -> bytes:
    if path.startswith((b"/hooks/", b"/slow/")):
        arrivals.append((times.now(), body))
        return b"HTTP/1.1 204 No Content\r\n\r\n"
    if path == b"/dead":
        return b""
    if path == b"/count":
        return _json_reply(len(arrivals))
    if path == b"/arrivals":
        found = [(moment, msgspec.json.decode(event)["data"]) for moment, event in arrivals]
        arrivals.clear()
        return _json_reply(found)
    return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


def _json_reply(value: object) -> bytes:
    body = msgspec.json.encode(value)
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


class Connection(asyncio.Protocol):
    """A client sends one request at a time, which may come in pieces."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._request = b""

    def data_received(self, data: bytes) -> None:
        self._request += data
        head, is_whole, body = self._request.partition(b"\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        if is_whole and len(body) >= (int(length[1]) if length else 0):
            self._request = b""
            path = head.split(b" ", 2)[1]
            reply = reply_to(path, body)
            if path.startswith(b"/slow/"):
                asyncio.get_running_loop().call_later(_SLOW_SEC, self._transport.write, reply)
            else:
                self._transport.write(reply)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, HOST, port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
