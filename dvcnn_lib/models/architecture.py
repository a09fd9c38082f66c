"""What a network looks like, as plain data. Imports no framework."""

from dataclasses import dataclass
from typing import Literal

LOCAL, GLOBAL = 27, 36

#: The patch sizes that each network takes, in the order of its inputs.
VIEWS = {
    "local": (LOCAL,),
    "local-mc": (LOCAL,),
    "global": (GLOBAL,),
    "global-mc": (GLOBAL,),
    "global-uncropped": (GLOBAL,),
    "dual": (LOCAL, GLOBAL),
    "sspp": (LOCAL,),
    "vgg16": (GLOBAL,),
}

Box = tuple[int, int, int]  # top, left, side


@dataclass(frozen=True)
class Architecture:
    """The choices that the paper leaves open about its network."""

    widths: tuple[int, ...] = (32, 32, 64, 64)  # a pooling follows every second convolution
    head_width: int = 64
    crop_of: Literal["side", "area"] = "side"  # what a crop is three quarters of
    share_heads: bool = False
    plain_head: bool = True  # whether a branch without the module keeps the head on P
    fusion: Literal["mean", "concatenate"] = "mean"
    momentum: float = 0.9

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))  # JSON gives a list


def regions(side: int, crop_of: str = "side") -> dict[str, Box]:
    """The five regions of a `side` x `side` map, in the order of equation 1."""
    crop = round(side * (0.75 if crop_of == "side" else 0.75**0.5))
    far = side - crop
    corners = {"TL": (0, 0), "TR": (0, far), "BL": (far, 0), "BR": (far, far)}
    return {name: (top, left, crop) for name, (top, left) in corners.items()} | {"P": (0, 0, side)}
