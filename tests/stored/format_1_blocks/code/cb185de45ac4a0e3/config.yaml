style: {dpi: 30, formats: png}
experiments:
  loop: {model: loop.py, runs: 3, block: 2, time: [1, 2], parameters: {size: [1, 2]}}
  sparse: {model: sparse, losses: sequence, n: 16, runs: 2, time: [1, 2], parameters: {d: 8, s: 2}}
