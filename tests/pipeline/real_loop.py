"""A PyTorch loop as people write it. It kills itself once, if the test has left a file `die`."""

import os

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from adaptive_features import ClassifierLoop


@torch.compile
def loss_of(logits, labels):
    return nn.functional.cross_entropy(logits, labels)


class Real(ClassifierLoop):
    N: int = 100

    def dataset(self):
        classes = np.arange(300) % 3
        return 3 * np.eye(3)[classes] + np.random.default_rng(0).standard_normal((300, 3)), classes

    def train(self, x, y, reference, rng, times, state):
        x, y, reference = torch.tensor(x).float(), torch.tensor(y), torch.tensor(reference).float()
        own = torch.Generator().manual_seed(int(rng.integers(2**31)))
        batches = DataLoader(TensorDataset(x, y), 10, shuffle=True, generator=own, num_workers=1)
        net = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.2), nn.Linear(8, 3))
        optimiser, best = torch.optim.Adam(net.parameters(), 0.05), np.inf
        if state:
            net.load_state_dict(state["net"])
            optimiser.load_state_dict(state["optimiser"])
            best = state["best"]
        for t in times:
            if t == 2 and os.system('rm "$AFP_TEST/die"') == 0:
                os.kill(os.getpid(), 9)
            for inputs, labels in batches if t else ():
                optimiser.zero_grad()
                loss_of(net(inputs), labels).backward()
                optimiser.step()
            if (loss := nn.functional.cross_entropy(net(x), y).item()) < best:
                best = loss
                torch.save(net.state_dict(), "best.pt")
            hidden = net[0](reference)
            yield {
                "features": {"inputs": reference, "hidden": hidden},
                "predictions": net[2](hidden),
                "best_bias": torch.load("best.pt")["2.bias"],
                "state": {
                    "net": net.state_dict(),
                    "optimiser": optimiser.state_dict(),
                    "best": best,
                },
            }
