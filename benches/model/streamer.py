"""Compares `objload model` with runai-model-streamer on a real model in MinIO.

    pip install runai-model-streamer runai-model-streamer-s3 torch boto3 safetensors huggingface_hub
    hf download HuggingFaceTB/SmolLM2-135M-Instruct model.safetensors --local-dir smol
    sudo unshare --net python benches/model/streamer.py target/release/objload smol

It needs minio, nginx, ip and tc, and a network namespace of its own, whose loopback it caps. It
first records the requests of both through nginx, and then times them against MinIO itself. With
--stand-ins it also has the safetensors library open every file that `objload model --fill` writes.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import boto3

MINIO_PORT = 9000
RECORDER_PORT = 9100
TARGET = "s3://models/model/"
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "objload-id",
    "AWS_SECRET_ACCESS_KEY": "objload-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING": "0",
    # By default it gives up on a range after a second of silence, which a full link can cause.
    "RUNAI_STREAMER_S3_REQUEST_TIMEOUT_MS": "30000",
    "MINIO_ROOT_USER": "objload-id",
    "MINIO_ROOT_PASSWORD": "objload-secret",
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}
RECORDER = f"""
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{ worker_connections 4096; }}
http {{
    log_format ranges '$msec $request_time $request_method $uri $http_range $body_bytes_sent';
    access_log requests.log ranges;
    server {{
        listen 127.0.0.1:{RECORDER_PORT};
        location / {{
            proxy_pass http://127.0.0.1:{MINIO_PORT};
            proxy_set_header Host $http_host;
            proxy_buffering off;
        }}
    }}
}}
"""
# The imports and the listing are left out of its time and its CPU.
STREAMER = f"""
import json, time
from runai_model_streamer import SafetensorsStreamer, list_safetensors
files = list_safetensors("{TARGET}")
with SafetensorsStreamer() as streamer:
    began, cpu = time.perf_counter(), time.process_time()
    streamer.stream_files(files)
    for _ in streamer.get_tensors():
        pass
    print(json.dumps([time.perf_counter() - began, time.process_time() - cpu]))
"""


def output(command: list[str], port: int) -> str:
    environment = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


def measure(objload: str, client: str, port: int) -> tuple[float, float]:
    """The seconds until the model is loaded, and the CPU seconds that this took."""
    if client == "streamer":
        return tuple(json.loads(output([sys.executable, "-c", STREAMER], port).splitlines()[-1]))
    report = json.loads(output([objload, "model", TARGET, "--json", "-q", *client.split()[1:]], port))
    return report["job"]["ready_s"], report["clients"][0]["cpu_s"]


@contextlib.contextmanager
def server(command: list[str], port: int) -> Iterator[None]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


def create_bucket():
    s3 = boto3.resource("s3", endpoint_url=f"http://127.0.0.1:{MINIO_PORT}")
    return s3.create_bucket(Bucket="models")


def open_stand_in(objload: str, bucket, preset: str, folder: Path) -> None:
    """Loads every tensor of a small stand-in, and checks that they are those of its index."""
    from safetensors.torch import load_file

    fill = f"model s3://models/{preset} --fill --preset {preset} --scale 0.0001 -q"
    output([objload, *fill.split()], MINIO_PORT)
    (folder / preset).mkdir()
    for item in bucket.objects.filter(Prefix=f"{preset}/"):
        bucket.download_file(item.key, str(folder / item.key))
    files = list((folder / preset).glob("*.safetensors"))
    found = {tensor: file.name for file in files for tensor in load_file(file)}
    index = json.loads((folder / preset / "model.safetensors.index.json").read_text())
    assert found == index["weight_map"]
    print(f"{preset}: safetensors loaded {len(found)} tensors from {len(files)} files", flush=True)


def summarize(log: str) -> str:
    """What nginx saw of the requests for the weights."""
    rows = [line.split() for line in log.splitlines() if ".safetensors " in line]
    sizes = Counter(int(row[5]) for row in rows if row[2] == "GET")
    common = ", ".join(f"{count} x {size:,}" for size, count in sizes.most_common(4))
    spans = [(float(row[0]) - float(row[1]), float(row[0])) for row in rows]
    at_once = max(sum(start <= time < end for start, end in spans) for time, _ in spans)
    return (
        f"{dict(Counter(row[2] for row in rows))}, at most {at_once} at once, "
        f"{sum(size * count for size, count in sizes.items()):,} bytes; most often {common}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("objload")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rate", default="500mbit")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--clients", default="streamer,objload,objload --drain copy")
    parser.add_argument("--stand-ins", action="store_true")
    args = parser.parse_args()
    clients = args.clients.split(",")
    if subprocess.check_output(["ip", "-o", "link", "show", "up"]):
        sys.exit("run this under `unshare --net`, since it caps the loopback")
    subprocess.check_call("ip link set lo up".split())
    os.environ.update(ENVIRONMENT)

    with tempfile.TemporaryDirectory() as work:
        Path(work, "nginx.conf").write_text(RECORDER)
        log = Path(work, "requests.log")
        minio = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{MINIO_PORT}", f"{work}/data"]
        nginx = ["nginx", "-p", work, "-c", "nginx.conf"]
        with server(minio, MINIO_PORT), server(nginx, RECORDER_PORT):
            bucket = create_bucket()
            if args.stand_ins:
                for preset in ["llama3-8b", "llama3-70b", "llama3-405b"]:
                    open_stand_in(args.objload, bucket, preset, Path(work))
            for path in args.folder.glob("*.safetensors*"):
                bucket.upload_file(str(path), f"model/{path.name}")
            for client in clients:
                log.write_text("")
                measure(args.objload, client, RECORDER_PORT)
                print(f"{client}: {summarize(log.read_text())}", flush=True)

            cap = f"tc qdisc add dev lo root tbf rate {args.rate} burst 1mb latency 200ms"
            subprocess.check_call(cap.split())
            runs = {client: [] for client in clients}
            for _ in range(args.runs):
                for client in clients:
                    runs[client].append(measure(args.objload, client, MINIO_PORT))
            for client, results in runs.items():
                for unit, values in zip(["s", "CPU s"], zip(*results)):
                    spread = f"{min(values):.3f} to {max(values):.3f}"
                    print(f"{client}: {statistics.median(values):.3f} {unit} ({spread})")


if __name__ == "__main__":
    main()
