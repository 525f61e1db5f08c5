experiments:
  sweep:
    model: net.py
    n: [50, 100, 200]
    runs: 10
    time: [100, 300, 1000, 3000]
    parameters: {N: 1000, sigma: 0.2, width: [8, 16, 32], rate: [0.1, 0.2, 0.4, 0.8]}
figures:
  rates: {kind: curves, experiments: [sweep], x: rate, y: risk, hue: width, panel: n}
