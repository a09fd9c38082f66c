"""The settings of our extension, `context`. The paper's models do not use them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ContextRecipe:
    """What only `context` needs. The last three fields were chosen on the validation images.

    Attributes:
        nuclei_per_crop: An epoch has one crop for this many labelled nuclei.
        threshold: The least height of a peak in the centre map, from 0 to 1.
        temperature: Divides the class logits.
        balance: Each class's odds are divided by this power of its share of the training nuclei.
    """

    nuclei_per_crop: int = 28
    threshold: float = 0.25
    temperature: float = 1.0
    balance: float = 0.0
