"""A training loop of your own, in PyTorch, which you install yourself."""

from pathlib import Path

import pandas as pd
import torch

from adaptive_features import LoopModel


class Network(LoopModel):
    width: int = 32

    def dataset(self):
        table = pd.read_csv(Path(__file__).with_name("table.csv"))
        return table[["a", "b", "c"]], table["y"]

    def train(self, x, y, reference, rng, times):
        # PyTorch's global generator is seeded for each run.
        x, y, reference = (torch.tensor(each, dtype=torch.float32) for each in (x, y, reference))
        body = torch.nn.Sequential(torch.nn.Linear(3, self.width), torch.nn.ReLU())
        head = torch.nn.Linear(self.width, 1, bias=False)
        optimiser, done = torch.optim.Adam([*body.parameters(), *head.parameters()], 0.01), 0
        for t in times:  # here time counts steps
            while done < t:
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(head(body(x))[:, 0], y).backward()
                optimiser.step()
                done += 1
            with torch.no_grad():
                features = body(reference)
                recorded = {"features": features, "predictions": head(features)}
            yield recorded
