# A name in `plan.batches` starts with its stage, and that picks the rule.


rule simulate:
    """Train the runs of some (experiment, n, block of seeds), and store them as NetCDF."""
    input:
        plan.needs,
    output:
        plan.receipt("{batch}"),
    log:
        plan.log("{batch}"),
    wildcard_constraints:
        batch="simulate-.+",
    conda:
        "../../envs/environment.yaml"
    threads: plan.threads
    resources:
        **plan.slurm,
        mem_mb=plan.mem_mb,
        runtime=plan.minutes,
    params:
        worker=plan.worker,
    shell:
        "{params.worker} {output:q} {threads} >{log:q} 2>&1"


# Compile the numerical kernels once, before the fan-out.
use rule simulate as compile with:
    wildcard_constraints:
        batch="compile",


# Trajectories to tables and claims.
use rule simulate as analyse with:
    wildcard_constraints:
        batch="analyse-.+",


# Tables to figures.
use rule simulate as draw with:
    wildcard_constraints:
        batch="draw-.+",
    threads: 1


# Copy tables and figures to their friendly names, and write the claims and the report.
use rule simulate as publish with:
    wildcard_constraints:
        batch="publish",
    retries: 0
    threads: 1


localrules:
    draw,
    publish,
