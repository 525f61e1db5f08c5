"""How many verdicts stay under another root seed: `python benchmarks/confirm.py FOLDER FOLDER`."""

import sys

import pandas as pd
from tables import save

import adaptive_features as af
from adaptive_features.statistics.verdicts import INCONCLUSIVE

if __name__ == "__main__":
    first, second = (pd.read_csv(f"{each}/claims.csv", index_col="id") for each in sys.argv[1:])
    verdicts = pd.concat({"a": first["verdict"], "b": second["verdict"]}, axis=1, join="inner")
    changed = verdicts[verdicts["a"] != verdicts["b"]]
    print(changed.to_string())
    row = {
        "Root seeds": " and ".join(str(af.load(each, "sparse").root_seed) for each in sys.argv[1:]),
        "Rows in both": len(verdicts),
        "Stay": f"{len(verdicts) - len(changed)} ({1 - len(changed) / len(verdicts):.0%})",
        "To or from inconclusive": int((changed == INCONCLUSIVE).any(axis=1).sum()),
        "Flip": int((changed != INCONCLUSIVE).all(axis=1).sum()),
    }
    save("confirmation", [row])
