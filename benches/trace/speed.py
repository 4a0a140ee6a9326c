"""Times `objload trace` on ten million lines of each format.

    python benches/trace/speed.py target/release/objload [FORMAT...]

Each log stands for ten servers in the same hour: one file of a million reads under ten names. The
reads are drawn from a million keys, and a few of those are hot. It needs 2 GB in TMPDIR.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

LINES = 1_000_000
FILES = 10
SAMPLES = Path(__file__).parents[2] / "tests" / "logs"

# For each format: a sample, the index of a read in it, and that line's time and key.
FORMATS = {
    "csv": ("plain.csv", 5, "1.75", "plain"),
    "ibm": ("ibm.txt", 1, "1250", "00000000000000aa"),
    "combined": ("nginx.log", 3, "11:22", "plain"),
    "s3": ("s3.log", 2, "00:39", "dir/a%2520b%252B%25C3%25A9%252541.bin"),
    "warp": ("warp.tsv", 4, "00:03", "plain"),
    "minio-trace": ("minio-trace.json", 5, "11:14", "plain"),
    "minio-audit": ("minio-audit.json", 5, "11:14", "plain"),
}


def write_log(name: str, path: Path) -> None:
    sample, index, sample_time, sample_key = FORMATS[name]
    lines = (SAMPLES / sample).read_text().splitlines(keepends=True)
    rng = random.Random(1)
    with path.open("w") as file:
        if name in ("csv", "warp"):
            file.write(lines[0])
        for number in range(LINES):
            ms = number * 3_600_000 // LINES
            clock = f"{ms // 60_000:02}:{ms // 1000 % 60:02}"
            stamp = {"csv": str(ms / 1000), "ibm": str(ms)}.get(name, clock)
            key = f"train/shard-{int(LINES * rng.random() ** 3):07}.tar"
            file.write(lines[index].replace(sample_time, stamp, 1).replace(sample_key, key))


def measure(objload: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "0")
        write_log(name, log)
        for number in range(1, FILES):
            os.link(log, Path(folder, str(number)))
        began = time.monotonic()
        process = subprocess.Popen([objload, "trace", folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"objload failed on {name}")
        print(
            f"{name:12} {FILES * log.stat().st_size / 1e9:5.1f} GB {time.monotonic() - began:5.1f} s,"
            f" {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objload")
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    args = parser.parse_args()
    for name in args.formats:
        measure(args.objload, name)


if __name__ == "__main__":
    main()
