"""Where a stage's units run: in processes on this machine, in a Beam pipeline, or in Slurm jobs."""
