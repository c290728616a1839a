import sys

from wootz._commands import main

if __name__ == "__main__":
    sys.exit(main())
