import base64
import struct
import zlib

QUESTION = "The photo shows my windshield. Does policy P-88 cover it?"


def encode_photo(gray_level):
    """Return an image block with a PNG of one pixel of `gray_level`."""
    data = b"\x89PNG\r\n\x1a\n"
    header = b"IHDR" + struct.pack("!IIB4x", 1, 1, 8)
    for chunk in (header, b"IDAT" + zlib.compress(bytes([0, gray_level])), b"IEND"):
        data += struct.pack("!I", len(chunk) - 4) + chunk + struct.pack("!I", zlib.crc32(chunk))
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def attach_terms(text):
    source = {"type": "text", "media_type": "text/plain", "data": text}
    return {"type": "document", "source": source}


def get_policy(number):
    return f"Policy {number} covers glass."


def open_claim(number, damage):
    print(f"Opened a {damage} claim on {number}.")
    return "The claim is C-1."


FUNCTIONS = {"get_policy": get_policy, "open_claim": open_claim}
FIRST_TURN = [
    encode_photo(128),
    attach_terms("The deductible for glass is 75 euros."),
    {"type": "text", "text": QUESTION},
]
