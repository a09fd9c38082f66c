"""What the paper's network looks like, as plain data. Imports no framework."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

LOCAL, GLOBAL = 27, 36  # the sides of the paper's two patches, in pixels
CROP_FRACTION = 0.75  # the paper: a corner is "about three quarters" of P
CELLS = 4  # that a head of `context` predicts at each of its positions
RAYS = 24  # from a nucleus's centre to its edge, by which `context` outlines it
ENCODER_BLOCKS = {"resnet18": (2, 2, 2), "resnet34": (3, 4, 6)}  # in its first three stages


@dataclass(frozen=True)
class Architecture:
    """The choices that the paper leaves open about its network.

    Attributes:
        widths: The channels of each convolution of the trunk. A pooling follows every second one.
        head_width: The channels of each head's convolution, and so the length of its feature.
        crop_of: Whether `crop_fraction` is of P's `side` or of its `area`.
        share_heads: Whether the five heads use one convolution.
        plain_head: Whether a branch without the multi-crop module keeps the head on P.
        fusion: `mean` averages the branches' probabilities. `concatenate` joins their features
            under a new softmax layer.
        momentum: Of batch normalisation's moving averages, from 0 to 1.
        crop_fraction: How much of P a corner covers, above 0 and at most 1.
    """

    widths: tuple[int, ...] = (32, 32, 64, 64)
    head_width: int = 64
    crop_of: Literal["side", "area"] = "side"
    share_heads: bool = False
    plain_head: bool = True
    fusion: Literal["mean", "concatenate"] = "mean"
    momentum: float = 0.9
    crop_fraction: float = CROP_FRACTION

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))  # JSON gives a list


class Square(NamedTuple):
    """A square region of a feature map, in its cells."""

    top: int
    left: int
    side: int


def regions(side: int, crop_of: str = "side", fraction: float = CROP_FRACTION) -> dict[str, Square]:
    """The five regions of a map P of `side` x `side` cells, in the order of equation 1."""
    if crop_of == "area":
        fraction = math.sqrt(fraction)
    crop = max(1, round(side * fraction))
    far = side - crop
    return {
        "TL": Square(0, 0, crop),
        "TR": Square(0, far, crop),
        "BL": Square(far, 0, crop),
        "BR": Square(far, far, crop),
        "P": Square(0, 0, side),
    }
