"""``python -m leaves_py`` runs the command."""

import sys

from leaves_py.cli import main

if __name__ == "__main__":
    sys.exit(main())
