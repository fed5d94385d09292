"""PNG files as the host's attachments."""

from ..common import pictures
from .vocabulary import Image


def png(at_least: int) -> Image:
    return Image("image/png", pictures.png(at_least))


def padded(image: Image, size: int) -> Image:
    return Image(image.media_type, pictures.padded(image.data, size))
