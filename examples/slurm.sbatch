#!/usr/bin/env bash
# One client a node, each reading one worker's keys: sbatch slurm.sbatch shards.txt
# The folder must be shared between the nodes.
#SBATCH --nodes=6 --ntasks-per-node=1 --exclusive --time=10
set -euo pipefail

run=objload-$SLURM_JOB_ID
mkdir "$run"
objload owners --urls "$1" >"$run/owners.txt"
# If a rank fails, the reports of the others are still merged.
status=0
srun --cpu-bind=none objload paired --rank slurm --start-at $(($(date +%s) + 30)) -c 32 -d 60s -q \
  --urls "$1" --owners "$run/owners.txt" -o "$run/rank-{rank}.json" >/dev/null || status=$?
objload merge "$run"/rank-*.json -o "$run/all.json"
exit $status
