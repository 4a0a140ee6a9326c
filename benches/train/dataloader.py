"""Compares the utilization of `objload train` with that of a PyTorch DataLoader, on MinIO.

    pip install torch s3torchconnector
    sudo unshare --net python benches/train/dataloader.py target/release/objload

It needs minio, ip and tc, and a network namespace of its own, whose loopback it caps. Each side
feeds one accelerator, whose step is a sleep, with objects of retinanet's size.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from s3torchconnector import S3ClientConfig, S3MapDataset, S3Reader
from torch.utils.data import DataLoader

ADDRESS = "127.0.0.1:9000"
TARGET = "s3://data/retinanet/"
BATCH = 8
COMPUTE_S = 0.1
READERS = 4
STEPS = 100
ENVIRONMENT = {
    "AWS_ENDPOINT_URL": f"http://{ADDRESS}",
    "AWS_ACCESS_KEY_ID": "objload-id",
    "AWS_SECRET_ACCESS_KEY": "objload-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MINIO_ROOT_USER": "objload-id",
    "MINIO_ROOT_PASSWORD": "objload-secret",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}


def read(sample: S3Reader) -> int:
    """Only the length goes to the main process, so PyTorch pays for no decoding and no pipe."""
    return len(sample.read())


def pytorch() -> float:
    dataset = S3MapDataset.from_prefix(
        TARGET,
        region="us-east-1",
        endpoint=f"http://{ADDRESS}",
        transform=read,
        s3client_config=S3ClientConfig(force_path_style=True),
    )
    ends = []
    for _ in DataLoader(dataset, batch_size=BATCH, shuffle=True, num_workers=READERS):
        time.sleep(COMPUTE_S)
        ends.append(time.perf_counter())
    assert len(ends) == STEPS
    return (STEPS - 1) * COMPUTE_S / (ends[-1] - ends[0])


def objload(program: str, flags: str) -> float:
    command = [program, "train", TARGET, "--accelerators", "1", "--json", "-q", *flags.split()]
    return json.loads(subprocess.check_output(command, timeout=300))["job"]["utilization"]


def show(name: str, run: Callable[[], float]) -> None:
    """Prints a run's utilization, and the CPU time of this process and its children during it."""
    before = sum(os.times()[:4])
    utilization = run()
    print(f"  {name}: {utilization:.1%}, {sum(os.times()[:4]) - before:.2f} CPU s", flush=True)


def fill(program: str) -> None:
    flags = f"--preset retinanet-b200 --fill --create-bucket --objects {BATCH * STEPS} --epochs 1"
    for _ in range(30):
        try:
            objload(program, flags)
            return
        except subprocess.CalledProcessError:
            time.sleep(1)
    sys.exit("MinIO did not start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("objload")
    parser.add_argument("--rates", default="120mbit,180mbit,400mbit")
    args = parser.parse_args()
    if subprocess.check_output(["ip", "-o", "link", "show", "up"]):
        sys.exit("run this under `unshare --net`, since it caps the loopback")
    subprocess.check_call("ip link set lo up".split())
    os.environ.update(ENVIRONMENT)

    step = f"--batch {BATCH} --compute {COMPUTE_S}s --readers {READERS}"
    with tempfile.TemporaryDirectory() as data:
        command = ["minio", "server", "--quiet", "--address", ADDRESS, data]
        minio = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            fill(args.objload)
            for rate in args.rates.split(","):
                cap = f"tc qdisc replace dev lo root tbf rate {rate} burst 256kb latency 200ms"
                subprocess.check_call(cap.split())
                print(rate)
                show("PyTorch", pytorch)
                show("objload", lambda: objload(args.objload, step))
        finally:
            minio.terminate()
            minio.wait()


if __name__ == "__main__":
    main()
