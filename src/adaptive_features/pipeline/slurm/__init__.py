"""What Snakemake's SLURM plugin leaves undone.

The scripts in profiles/slurm/bin stand between the plugin and SLURM's commands. They and these
modules speak through small files in the folder of a run's plan, which `state_files.py` names.
"""
