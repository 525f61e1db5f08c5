"""The work of an `analyse` job."""

import json
from dataclasses import replace

from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.jobs.number_table import number_table
from adaptive_features.pipeline.manifest import NUMBER, AnalyseJob
from adaptive_features.pipeline.user_code.running.own_functions import own_functions
from adaptive_features.studies.analysis import analyse


def make_table(attempt: Attempt, job: AnalyseJob) -> None:
    store, analysis = attempt.store, job.analysis
    job.code.require_unchanged()
    notes = {"made_from": store.checksums(job.inputs)}
    with own_functions(attempt, job.own, notes) as functions:
        if analysis.kind == NUMBER:
            texts = number_table(store, analysis.records, functions[NUMBER], **analysis.options)
        else:
            if functions:
                analysis = replace(analysis, options=analysis.options | {"theory": functions})
            findings = analyse(store, **vars(analysis))
            texts = findings.table(), json.dumps(findings.claims)
    job.code.require_unchanged()
    for name, text in zip(job.outputs, texts, strict=True):
        with store.writing(name, **notes) as temporary:
            temporary.write_bytes(text.encode())
