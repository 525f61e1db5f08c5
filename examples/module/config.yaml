experiments:
  my_sweep: {model: diagonal, losses: [sequence], n: [250, 1000], runs: 20}
