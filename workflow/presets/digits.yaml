# The small version of the preset `networks`. It needs scikit-learn: pip install -e '.[digits]'


experiments:
  digits:
    model: digits.py
    n: 800
    runs: 10
    time: [1, 3, 10, 30, 100, 300, 1000, 3000]
    parameters: {N: 900, width: [16, 32, 64]}
    save: [probes]

figures:
  digits: {kind: feature_learning, experiments: [digits]}
