"""What is written under an overlay: a scale bar, a colour for each class, and where it is from."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from dvcnn_lib.apply.search import log

MIN_TEXT_PX = 20
LINES_PER_WIDTH = 40  # so that text can still be read when a wide picture is fitted to a screen
LINE_SPACING = 1.5
BAR_SHARE = 0.25  # of the picture's width, at most
BAR_LENGTHS_UM = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]


def _font_files() -> Iterator[str]:
    """Matplotlib's font, for the alphabets of Europe and the Middle East, then the system's."""
    import matplotlib

    yield str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    from matplotlib import font_manager

    yield from sorted(font_manager.findSystemFonts(), key=lambda file: "Regular" not in file)


@cache
def _legible(text: str) -> tuple[str, str]:
    """The text, and a font file with all its characters. Failing that, their Unicode numbers."""
    from matplotlib.ft2font import FT2Font

    for file in _font_files():
        try:
            font = FT2Font(file)
        except (OSError, RuntimeError):  # not a font that FreeType can draw
            continue
        if font.scalable and all(font.get_char_index(ord(character)) for character in text):
            return text, file
    log.warning("No font here can show %s in the overlay. Install one, such as Noto Sans.", text)
    numbered = "".join(c if c.isascii() else f"<U+{ord(c):04X}>" for c in text)
    return numbered, next(_font_files())


def text_size(width: int) -> int:
    """The height in pixels of text that suits a picture of this width."""
    return max(MIN_TEXT_PX, width // LINES_PER_WIDTH)


def line(text: str, size: int, indent: int = 0) -> Image.Image:
    """One line of black text on white, which starts `indent` pixels in."""
    text, file = _legible(" ".join(text.split()))
    font = ImageFont.truetype(file, size)
    margin = size // 2
    width = indent + round(font.getlength(text)) + 2 * margin
    image = Image.new("RGB", (width, round(LINE_SPACING * size)), "white")
    ImageDraw.Draw(image).text((margin + indent, image.height / 2), text, "black", font, "lm")
    return image


def key(name: str, colour: str, size: int) -> Image.Image:
    """A line with a dot of a class's colour, and its name."""
    image = line(name, size, indent=round(LINE_SPACING * size))
    ImageDraw.Draw(image).circle((size, image.height / 2), size / 2, colour, "black")
    return image


def scale_bar(width: int, mpp: float) -> Image.Image:
    """A line with a bar of a round length, for a picture of this width and µm per pixel."""
    size = text_size(width)
    fitting = [length for length in BAR_LENGTHS_UM if length <= BAR_SHARE * width * mpp]
    length_um = max(fitting, default=BAR_LENGTHS_UM[0])
    length_px = max(1, round(length_um / mpp))
    label = f"{length_um} µm" if length_um < 1000 else f"{length_um // 1000} mm"
    image = line(label, size, indent=length_px + size // 2)
    top = (image.height - size // 3) // 2
    image.paste("black", (size // 2, top, size // 2 + length_px, top + size // 3))
    return image


def stacked(parts: list[Image.Image]) -> Image.Image:
    """The pictures below one another, on white."""
    size = max(part.width for part in parts), sum(part.height for part in parts)
    canvas = Image.new("RGB", size, "white")
    top = 0
    for part in parts:
        canvas.paste(part, (0, top))
        top += part.height
    return canvas
