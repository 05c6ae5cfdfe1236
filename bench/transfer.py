"""Only `transfer` beside nvbandwidth, on one GPU: `python bench/transfer.py NVBANDWIDTH`."""

import sys

from probes import Comparison, transfers

if __name__ == "__main__":
    compare = Comparison(None)
    transfers(compare, sys.argv[1])
    raise SystemExit(compare.missed)
