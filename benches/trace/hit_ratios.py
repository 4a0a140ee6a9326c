"""Compares the hit ratios of `objload trace` with those of libCacheSim's LRU.

    pip install libcachesim
    python benches/trace/hit_ratios.py target/release/objload cloudPhysicsIO.csv

The trace is `data/cloudPhysicsIO.csv` in https://github.com/1a1a11a/libCacheSim, or any CSV with
the columns lbn and size. Each line is taken as a read of the object lbn, since libCacheSim does
not tell reads from writes. It exits with 1 if a ratio is off by more than half a point.
"""

import argparse
import csv
import json
import subprocess
import sys

from libcachesim import LRU, Request

TOLERANCE = 0.005


def their_ratios(reads: list[tuple[int, int]], cache_bytes: int) -> tuple[float, float]:
    cache = LRU(cache_bytes, hashpower=18)
    hits = [size for key, size in reads if cache.get(Request(obj_id=key, obj_size=size))]
    return len(hits) / len(reads), sum(hits) / sum(size for _, size in reads)


def our_curve(objload: str, reads: list[tuple[int, int]]) -> list[dict]:
    lines = (f"{time},{key},{size}\n" for time, (key, size) in enumerate(reads))
    log = "time,key,size\n" + "".join(lines)
    summary = subprocess.check_output([objload, "trace", "-", "--json"], input=log, text=True)
    return json.loads(summary)["curve"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objload")
    parser.add_argument("trace")
    args = parser.parse_args()
    with open(args.trace, newline="") as file:
        reads = [(int(row["lbn"]), int(row["size"])) for row in csv.DictReader(file)]

    print("   cache bytes  hit ratio  libCacheSim  byte hit ratio  libCacheSim")
    worst = 0.0
    for point in our_curve(args.objload, reads):
        hits, byte_hits = their_ratios(reads, point["cache_bytes"])
        worst = max(worst, abs(point["hit_ratio"] - hits), abs(point["byte_hit_ratio"] - byte_hits))
        print(
            f"{point['cache_bytes']:14,} {point['hit_ratio']:10.2%} {hits:12.2%}"
            f" {point['byte_hit_ratio']:15.2%} {byte_hits:12.2%}"
        )
    print(f"The largest difference is {100 * worst:.2f} points.")
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
