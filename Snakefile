# config.yaml -> plan -> simulate -> analyse -> draw -> publish
#
# The plan names each file by a hash of all that determines it, and decides which are due: those
# that are missing or do not match their seals. It sets the files' times so that Snakemake agrees.
#
#     snakemake --cores all [FILE ...] [--configfile FILE] [--config preset=quick out=DIR]

from adaptive_features.pipeline.engine.rules import Rules

plan = Rules(workflow, config, is_module=str(workflow.current_basedir) != str(workflow.basedir))


rule all:
    input:
        plan.cached,
        plan.published,
        plan.at("report.html"),


include: "workflow/rules/stages.smk"
