"""``python -m hsimap``."""

from hsimap.cli import main

if __name__ == "__main__":
    main()
