"""Read a request's body within the limits on its size and time."""

import asyncio
import re
from contextlib import nullcontext

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from migrate.bridge.proxy.event_writer import BrokenResponseError
from migrate.bridge.proxy.keepalive import send_continue
from migrate.bridge.proxy.limits import MEGABYTE, Reservation
from migrate.bridge.translate.errors import BridgeError
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH

MAX_BODY_BYTES = 32 * MEGABYTE
# A parsed value takes about 100 bytes, however short its text is.
MAX_VALUE_COUNT = 2_000_000

_JSON_STRING = re.compile(rb'(?s)"(?:[^"\\]++|\\.)*+"?')


async def read_body(
    http: web.BaseRequest, reservation: Reservation, timeout: float | None
) -> bytes:
    """Return the body of `http`, whose size is added to `reservation` before it is buffered.

    Raise `BridgeError` if it is too large or malformed, or takes more than `timeout` seconds.
    """
    _reserve_bytes(reservation, http.content_length or 0)
    # aiohttp decompresses a body in its HTTP/1.1 parser.
    if http.version > HttpVersion11 and "content-encoding" in http.headers:
        cause = "the body has a Content-Encoding, which the proxy reads only over HTTP/1.1"
        raise create_refusal(415, cause, "Send it uncompressed.")
    chunks, byte_count = [], 0
    try:
        if http.headers.get("expect", "").lower() == "100-continue":
            send_continue(http)
        async with nullcontext() if http.content.is_eof() else asyncio.timeout(timeout):
            while chunk := await http.content.readany():
                byte_count += len(chunk)
                _reserve_bytes(reservation, byte_count)
                chunks.append(chunk)
    except TimeoutError:
        cause = f"the body did not arrive within {timeout:g} seconds"
        raise create_refusal(408, cause, "Send it again, or raise --client-timeout.") from None
    except ConnectionError:
        raise BrokenResponseError from None
    except HttpProcessingError, web.RequestPayloadError:
        cause = "the body is not encoded as its headers say"
        raise create_refusal(400, cause, "Correct them.") from None
    return b"".join(chunks)


def check_value_count(data: bytes) -> None:
    """Raise `BridgeError` if the JSON text `data` has more than `MAX_VALUE_COUNT` values."""
    if _count_separators(data) <= MAX_VALUE_COUNT:
        return
    structure, string_count = _JSON_STRING.subn(b"", data, count=MAX_VALUE_COUNT)
    if string_count == MAX_VALUE_COUNT or _count_separators(structure) > MAX_VALUE_COUNT:
        cause = f"the body has more than the limit of {MAX_VALUE_COUNT:,} JSON values"
        raise create_refusal(413, cause, "Send less at a time.")


def _count_separators(data: bytes) -> int:
    return sum(map(data.count, b",[{"))


def create_refusal(status: int, cause: str, remedy: str) -> BridgeError:
    problem = bridge_rules.REQUEST_REFUSED.create_problem(ROOT_PATH, cause, remedy)
    return BridgeError(problem, status)


def _reserve_bytes(reservation: Reservation, byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        cause = f"the body is over the API's limit of {MAX_BODY_BYTES // MEGABYTE} MB"
        raise create_refusal(413, cause, "Send less at a time.")
    reservation.grow_to(byte_count)
