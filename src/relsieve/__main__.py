"""`python -m relsieve`, and so `accelerate launch -m relsieve`."""

import sys

from .cli import main

sys.exit(main())
