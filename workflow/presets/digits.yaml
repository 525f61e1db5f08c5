# A two-layer network on real data. It needs scikit-learn: pip install -e '.[digits]'

block: 10

experiments:
  digits:
    model: digits.py
    n: [100, 200, 400, 800]
    runs: 10
    time: {start: 1, stop: 1000, points: 10}
    parameters: {N: 900, width: [16, 64, 256], frozen: [false, true]}

figures:
  digits: {kind: feature_learning, experiments: [digits]}
