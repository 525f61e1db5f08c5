"""Behind Figure 2: the median and the mean of the feature error measure along training. Look for
the same fall under both losses. Where the mean leaves the median, a few runs are late or stuck.
"""

from adaptive_features.studies.common import equivalence
from adaptive_features.studies.common.estimators import mean, median
from adaptive_features.studies.common.findings import Findings
from adaptive_features.studies.common.labels import join
from adaptive_features.studies.common.runs import loss_label, title
from adaptive_features.studies.study import Experiments, Look

LOOK = Look(is_diagnostic=True)


def analyse(findings: Findings, experiments: Experiments) -> None:
    for runs in equivalence.empirical_first(experiments):
        panel = findings.panel(join(title(runs), loss_label(runs)), "time", "fem")
        panel.add(runs.time, median(runs.fem), hue="n", line="median")
        panel.add(runs.time, mean(runs.fem), hue="n", line="mean", mark="whiskers")
