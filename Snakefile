# config.yaml -> plan -> simulate -> analyse -> draw -> publish
#
# Planning finds the files that are missing and packs their jobs into batches. Each rule runs one
# batch and declares only a receipt, so a failure never deletes finished work.
#
#     snakemake --cores all [--configfile FILE] [--config preset=quick out=DIR figures=A,B]

from snakemake.settings.types import DeploymentMethod

from adaptive_features.pipeline.wiring import Wiring

plan = Wiring(
    workflow.config_settings.config,
    workflow.config_settings.configfiles,
    in_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
)


rule all:
    default_target: True
    input:
        plan.targets,


include: "workflow/rules/stages.smk"
