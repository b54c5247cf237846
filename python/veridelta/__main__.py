"""The `veridelta` command."""

import sys

from veridelta import _native


def main() -> int:
    return _native.main(["veridelta", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
