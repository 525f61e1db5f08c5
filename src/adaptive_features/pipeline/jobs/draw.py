"""The work of a `draw` job."""

from adaptive_features.figures import own_figure, page
from adaptive_features.pipeline import further_files
from adaptive_features.pipeline.job_context import Attempt
from adaptive_features.pipeline.manifest import DrawJob
from adaptive_features.pipeline.user_code.running.own_functions import own_functions
from adaptive_features.store.files import run_folder


def make_pictures(attempt: Attempt, job: DrawJob) -> None:
    store, formats = attempt.store, [name.rpartition(".")[2] for name in job.outputs]
    notes: dict[str, object] = {"made_from": store.checksums(job.inputs)}
    if job.own:
        from adaptive_features.pipeline.user_code.sandbox.folder import RunFolder
        from adaptive_features.store.reading import read_runs

        experiments = {
            name: read_runs(store, record, job.reads_coefficients)
            for name, record in job.records.items()
        }
        own_figure.prepare(job.layout)
        with own_functions(attempt, job.own, notes) as own:
            pictures = own_figure.render(own["draw"], experiments, formats, job.layout.dpi)
        place = store.root / run_folder(job.outputs[0], "figure")
        tree = attempt.tree(job.own.code, job.own.named)
        start = RunFolder(place, tree).copy_of(tree.project.folder)
        further_files.put_in_cache(store, str(job.further), place, start)
    else:
        table = store.verified(job.inputs[0])
        pictures, notes["lacking"] = page.render(table, job.quantities, formats, job.layout)
    job.code.require_unchanged()
    for name, picture in zip(job.outputs, pictures, strict=True):
        with store.writing(name, **notes) as temporary:
            temporary.write_bytes(picture)
