"""The settings of our extension, `context`. The paper's models do not use them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ContextRecipe:
    """What only `context` needs.

    Attributes:
        nuclei_per_crop: An epoch has one crop for this many labelled nuclei.
        threshold: The least height of a peak in the centre map, from 0 to 1.
        peak_cells: A peak is the highest in a square of this many cells of 2 px: 3 or 5.
        temperature: Divides the class logits.
        balance: Each class's odds are divided by this power of its share of the training nuclei.
        inflammatory_odds: Multiplies the odds of `inflammatory`, after the balance.
        stain_sigma: The deviation, between crops, of the logarithm of the stains' density.
        bump_px: The standard deviation of the Gaussian that marks a centre.
        cohort_epochs: For `context-pooled`, the epochs on the other cohorts before `epochs` begin.
        encoder: `resnet18` or `resnet34`.
    """

    nuclei_per_crop: int = 28
    threshold: float = 0.25
    temperature: float = 1.0
    balance: float = 0.0
    stain_sigma: float = 0.2
    bump_px: float = 2.8
    cohort_epochs: int = 0
    peak_cells: int = 5
    inflammatory_odds: float = 1.0
    encoder: str = "resnet18"
