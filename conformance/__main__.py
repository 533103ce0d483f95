import sys

from .cli import main  # relative, for `python -m keras_conformance`

sys.exit(main())
