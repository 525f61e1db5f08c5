# Set your account and partition under `execution` in the configuration.
executor: slurm
jobs: 100
# Memory and time double with each attempt.
retries: 2
latency-wait: 60
# The default, sacct, hangs on clusters without accounting, and after scancel.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
