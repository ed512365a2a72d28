#!/bin/bash
# Runs the driver of `oneply generate --slurm` as a job, for clusters whose login nodes end long processes:
#   sbatch --partition=cpu slurm/generate.sbatch GAMES --out DATA --partition cpu --jobs 100
# The arguments after this file's name are those of `oneply generate`.
#SBATCH --job-name=oneply-generate
#SBATCH --time=24:00:00
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --signal=INT@180
#SBATCH --requeue
#SBATCH --open-mode=append

srun --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" oneply generate --slurm "$@"
status=$?

# At the warning, the driver cancels its workers and exits with 130.
if [ "$status" = 130 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
