"""`python -m dvcnn_lib` is the `dvcnn` command."""

import sys

from dvcnn_lib.cli import main

sys.exit(main())
