"""Many nodes: a Slurm job on each, and their results merged."""
