"""Read a loop's saved state, also on a machine that lacks the device that it was saved on."""

import io
import pickle
from typing import Any


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_tensor_data = (module, name) == ("torch.storage", "_load_from_bytes")
        return _tensor_data if is_tensor_data else super().find_class(module, name)


def _tensor_data(content: bytes) -> Any:
    import torch

    def where_it_can_be(storage: Any, saved_on: str) -> Any:
        """Put a tensor's `storage` on the CPU if its device is missing.

        None leaves the choice to PyTorch.
        """
        if saved_on == "cpu":
            return None
        kind, _, index = saved_on.partition(":")
        backend = getattr(torch, kind, None)
        if not (backend and backend.is_available()):
            return storage
        return None if int(index or 0) < backend.device_count() else storage.to(device=kind)

    return torch.load(io.BytesIO(content), where_it_can_be, weights_only=False)
