"""Replies that are sent while they are made, if they turn out to be large."""

import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from typing import Any

from flask import Response, request

from weightd.api.http import json_of

# A smaller reply goes out whole, with its length.
_WHOLE_BYTES = 1 << 20


def reply_in_pieces(
    pieces: Iterator[bytes],
    resources: ExitStack,
    content_type: str,
    headers: Mapping[str, Any] | None = None,
) -> Response:
    """`resources` stay open until the last piece is sent.

    An error in a later piece closes the connection before the body's final chunk, so that no client
    takes it for a whole reply.
    """
    first, size = [], 0
    for piece in pieces:
        first.append(piece)
        if (size := size + len(piece)) > _WHOLE_BYTES:
            body: Iterator[bytes] = chain(first, pieces)
            if request.environ["SERVER_PROTOCOL"] == "HTTP/1.0":
                body = _reset_unless_whole(body, request.environ["gunicorn.socket"])
            response = Response(body, headers=headers, content_type=content_type)
            response.call_on_close(resources.pop_all().close)
            return response
    return Response(b"".join(first), headers=headers, content_type=content_type)


def _reset_unless_whole(pieces: Iterator[bytes], client: socket.socket) -> Iterator[bytes]:
    """HTTP/1.0, which nginx may speak, has no chunks. There a normal close means a whole reply."""
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    try:
        yield from pieces
    except Exception:
        client.close()
        raise
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))


def json_list(start: bytes, blocks: Iterator[list[Any]], end: bytes) -> Iterator[bytes]:
    """The blocks' items as one list, whose brackets are in `start` and `end`."""
    for block in blocks:
        yield start + json_of(block)[1:-1]
        start = b","
    yield end
