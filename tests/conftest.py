import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from PIL import Image

from dvcnn_lib.data.standin import stand_in

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def synthetic():
    return stand_in()


@pytest.fixture(scope="session")
def scene(synthetic):
    """An image that is wider than tall (320 x 160), and its 32 nuclei."""
    pixels = np.hstack([synthetic.images["img1"], synthetic.images["img2"]])
    nuclei = synthetic.nuclei.iloc[:32]
    x = nuclei.x + 160 * (nuclei.image == "img2")
    return pixels, pd.DataFrame({"x": x.round(2), "y": nuclei.y.round(2)})


@pytest.fixture
def files(scene, tmp_path):
    """The scene as `a.png` and `a.csv`."""
    Image.fromarray(scene[0]).save(tmp_path / "a.png")
    scene[1].to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.png", tmp_path / "a.csv"
