# Set your account and partition under `execution` in the configuration.
__use_yte__: true
executor: slurm
jobs: 100
# Memory and time double with each attempt.
retries: 2
latency-wait: 60
# The default, sacct, hangs on clusters without accounting, and after scancel.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
# The plan puts each short simulation in one of these groups, whose members take turns.
group-components: ?[f"pack{lane}x{size}={size}" for lane in range(48) for size in (16, 4)]
