"""`--max-cost` counts an image by its pixels, and a PDF by its pages and text."""

import re
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.compare.harness import reply_correctly, run_compare
from tests.support.builders import (
    NATIVE_REQUEST,
    make_assistant_message,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import write_files

# At $1 per input token, the minimum budget equals the token bound of one pair.
SUITE = {
    "model": "m",
    "prices": {"m": {"input": 1_000_000, "output": 0}},
    "cases": [{"transcript": "t.json"}],
}
MAX_BLOCK_BYTES = 200


def create_block(kind, data, media_type):
    source = {"type": "base64", "media_type": media_type, "data": b64encode(data).decode()}
    return {"type": kind, "source": source}


def create_image(width, height, format_name="PNG"):
    Image.new("L", (width, height)).save(buffer := BytesIO(), format_name)
    return create_block("image", buffer.getvalue(), f"image/{format_name.lower()}")


def create_pdf(page_count, text=""):
    writer = PdfWriter()
    for _ in range(page_count):
        page, stream = writer.add_blank_page(612, 792), DecodedStreamObject()
        font = create_dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = create_dictionary(Font=create_dictionary(F=font))
        stream.set_data(f"BT /F 1 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream.flate_encode())
    writer.write(buffer := BytesIO())
    return create_block("document", buffer.getvalue(), "application/pdf")


def create_dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def run_with_blocks(directory, *blocks, budget=1):
    messages = [
        make_user_message(*blocks, {"type": "text", "text": "Go"}),
        make_assistant_message("Done."),
    ]
    write_files(directory, {"t.json": NATIVE_REQUEST | {"messages": messages}})
    return run_compare(directory, SUITE, reply_correctly, "--max-cost", budget)


def get_token_bound(directory, *blocks):
    outcome, requests = run_with_blocks(directory, *blocks)
    assert (outcome.status, requests) == (2, [])
    return float(re.search(r"would\s+do\s+is\s+\$(\d+)", outcome.stderr)[1]) / 2


@parametrize_cases(
    "create_media, minimum, maximum",
    {
        **{
            name: (lambda name=name: create_image(1900, 1900, name), 4624, 4784)
            for name in ("PNG", "JPEG", "GIF", "WEBP")
        },
        "small": (lambda: create_image(280, 280), 100, 105),
        "narrow": (lambda: create_image(1, 2520), 90, 90),
        "scaled down": (lambda: create_image(4000, 4000), 4784, 4784),
        "unreadable": (lambda: create_block("image", b"?" * 99_999, "image/png"), 4784, 4784),
        "inside a document": (
            lambda: {
                "type": "document",
                "source": {"type": "content", "content": [create_image(1900, 1900)]},
            },
            4624,
            4784,
        ),
        "blank pages": (lambda: create_pdf(10), 47_840, 49_000),
        "compressed text": (lambda: create_pdf(1, "word " * 10_000), 54_784, 55_000),
    },
)
def test_media_counts_at_its_upper_bound(tmp_path, create_media, minimum, maximum):
    added = get_token_bound(tmp_path, create_media()) - get_token_bound(tmp_path)
    assert minimum <= added <= maximum + MAX_BLOCK_BYTES


@pytest.mark.parametrize(
    "block",
    [
        create_block("document", b"%PDF-1.7 and nothing more", "application/pdf"),
        {"type": "document", "source": {"type": "url", "url": "https://example.invalid/a.pdf"}},
        {"type": "image", "source": {"type": "file", "file_id": "file_1"}},
    ],
    ids=["broken PDF", "URL", "file id"],
)
def test_media_of_unknown_size_stops_command(tmp_path, block):
    outcome, requests = run_with_blocks(tmp_path, block, budget=10**9)
    assert (outcome.status, "can't bound" in outcome.stderr, requests) == (2, True, [])
