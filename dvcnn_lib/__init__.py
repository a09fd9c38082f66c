"""The library behind the dvcnn book."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
