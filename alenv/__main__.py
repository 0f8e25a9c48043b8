"""Entry point of `python -m alenv`."""

import sys

from alenv.cli import main

sys.exit(main())
