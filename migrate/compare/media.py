"""Upper bounds on the token counts of images and PDFs."""

import logging
import math
import warnings
from base64 import b64decode
from functools import cache
from io import BytesIO

lazy from PIL import Image
lazy from pypdf import PdfReader

from migrate.compare.errors import UnboundedCostError
from migrate.model import Json

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
# Current models use one token for each square patch, and earlier ones for each 750 pixels.
_PATCH_SIDE_PIXELS = 28
_PIXELS_PER_TOKEN = 750
_MAX_IMAGE_TOKENS = 4_784  # The API scales a larger image down to this.
_PAGE_MARKUP_TOKENS = 100


def extract_media(content: Json) -> tuple[Json, int]:
    """Return `content` without image and PDF data, and an upper bound on that data's tokens.

    `content` is a message, a block, or a list of either. Raises `UnboundedCostError`.
    """
    match content:
        case list():
            parts = [extract_media(item) for item in content]
            return [item for item, _ in parts], sum(token_count for _, token_count in parts)
        case {"source": {"type": "url" | "file"}}:
            raise UnboundedCostError("an image or a document that the service fetches")
        case {"source": {"type": "base64", "data": str(data)} as source}:
            count = _count_image_tokens if content.get("type") == "image" else _count_pdf_tokens
            return content | {"source": source | {"data": ""}}, count(data)
        case {"source": dict(source)}:
            source, token_count = extract_media(source)
            return content | {"source": source}, token_count
        case {"content": list() | dict() as children}:
            children, token_count = extract_media(children)
            return content | {"content": children}, token_count
    return content, 0


@cache  # Each step of each run repeats the same data.
def _count_image_tokens(data: str) -> int:
    """Return an upper bound on the tokens of the base64 image `data`, for any model."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(BytesIO(b64decode(data)), formats=_IMAGE_FORMATS) as image,
        ):
            width, height = image.size
    except OSError, ValueError, Image.DecompressionBombError:
        return _MAX_IMAGE_TOKENS
    patch_count = math.ceil(width / _PATCH_SIDE_PIXELS) * math.ceil(height / _PATCH_SIDE_PIXELS)
    return min(_MAX_IMAGE_TOKENS, max(patch_count, math.ceil(width * height / _PIXELS_PER_TOKEN)))


@cache
def _count_pdf_tokens(data: str) -> int:
    """Return an upper bound on the tokens of the base64 PDF `data`: page images and text."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs each defect that it repairs.
    try:
        texts = [page.extract_text() for page in PdfReader(BytesIO(b64decode(data))).pages]
    except Exception as error:  # pypdf raises built-in exceptions too for a malformed file.
        raise UnboundedCostError("a PDF whose pages can't be read") from error
    if not texts:
        raise UnboundedCostError("a PDF whose pages can't be read")
    byte_count = sum(len(text.encode("utf-8", "surrogatepass")) for text in texts)
    return len(texts) * (_MAX_IMAGE_TOKENS + _PAGE_MARKUP_TOKENS) + byte_count
