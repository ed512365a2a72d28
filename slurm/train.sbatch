#!/bin/bash
# Trains on several nodes, for longer than one job may run:
#   sbatch --partition=gpu --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 slurm/train.sbatch DATA --preset 9M-shared --out RUN
# A node's tasks share its GPUs equally. The arguments after this file's name are those of `oneply train`.
#SBATCH --job-name=oneply-train
#SBATCH --time=4:00:00
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=4G
#SBATCH --signal=TERM@180
#SBATCH --requeue
#SBATCH --open-mode=append

# Since Slurm 22.05, srun may not inherit --cpus-per-task, and each task would then get one core.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" oneply train "$@" --distributed
status=$?

# The warning goes to the tasks alone, which save and exit with 130. `scancel` ends this script as well.
if [ "$status" = 130 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
