# With update(), an output stays in place until its successor is whole.


rule simulate:
    """Train some seeds at one parameter point, loss and n."""
    input:
        plan.inputs,
    output:
        update(plan.at("trajectories/{model}/{loss}/n{n}/seeds{seeds}_{key}.nc")),
    log:
        plan.at("logs/simulate/{model}-{loss}-n{n}-seeds{seeds}_{key}.log"),
    priority: plan.priority
    group:
        plan.group
    conda:
        "../../envs/environment.yaml"
    threads: plan.threads
    resources:
        **plan.of_simulations,
        mem_mb=plan.mem_mb,
        runtime=plan.minutes,
        turn=plan.turn,
    params:
        job=plan.command,
    shell:
        "exec {params.job} {threads} simulate seeds{wildcards.seeds}_{wildcards.key} >{log:q} 2>&1"


rule analyse:
    """Trajectories to a figure's table and claims."""
    input:
        plan.inputs,
    output:
        update(plan.at("cache/tables/{kind}_{key}.csv")),
        update(plan.at("cache/tables/{kind}_{key}.json")),
    log:
        plan.at("logs/analyse/{kind}_{key}.log"),
    priority: plan.priority
    conda:
        "../../envs/environment.yaml"
    threads: plan.threads
    resources:
        **plan.slurm,
        mem_mb=plan.mem_mb,
        runtime=plan.minutes,
    params:
        job=plan.command,
    shell:
        "{params.job} {threads} analyse {wildcards.kind}_{wildcards.key} >{log:q} 2>&1"


rule draw:
    """A table to its figure, in each format. A user's own figure reads the trajectories."""
    input:
        plan.inputs,
    output:
        update(expand(plan.at("cache/figures/{{kind}}_{{key}}.{suffix}"), suffix=plan.formats)),
    log:
        plan.at("logs/draw/{kind}_{key}.log"),
    priority: plan.priority
    localrule: True
    conda:
        "../../envs/environment.yaml"
    params:
        job=plan.command,
    shell:
        "{params.job} {threads} draw {wildcards.kind}_{wildcards.key} >{log:q} 2>&1"


rule publish:
    """Copy a table or a figure to its plain name."""
    input:
        plan.original,
        plan.stamp("{name}"),
    output:
        report(update(plan.at("{name}")), caption="../caption.rst", category=plan.figure),
    log:
        plan.at("logs/publish/{name}.log"),
    wildcard_constraints:
        name=plan.published_names,
    localrule: True
    conda:
        "../../envs/environment.yaml"
    params:
        job=plan.command,
        caption=plan.caption,
    shell:
        "{params.job} {threads} publish {wildcards.name:q} >{log:q} 2>&1"


rule summarise:
    """Gather the claims, and write the report and the index that `load` reads."""
    input:
        plan.cached,
        plan.published,
        plan.stamp("report"),
    output:
        update(plan.at("report.html")),
        update(plan.at("claims.csv")),
        update(plan.at("claims.md")),
        update(plan.at("index.json")),
    log:
        plan.at("logs/summarise.log"),
    localrule: True
    conda:
        "../../envs/environment.yaml"
    params:
        job=plan.command,
    shell:
        "{params.job} {threads} summarise all >{log:q} 2>&1"
