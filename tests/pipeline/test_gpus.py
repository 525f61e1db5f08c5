"""Made-up GPUs, and checkpoints that come from another device."""

import io
import os
import pickle
import subprocess
import sys
import uuid

import pytest
from project import wait_for

from adaptive_features.installed import is_of_the_system
from adaptive_features.pipeline import gpus
from adaptive_features.pipeline.user_code.running.saved_progress import Unpickler

CLAIM = """import os, pathlib, sys
from adaptive_features.pipeline import gpus
gpus.claim(int(sys.argv[1]), "a", pathlib.Path(sys.argv[2]))
print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """GPU 0 is whole, and GPU 1 is cut in two."""
    tag = uuid.uuid4().hex
    listing = f"""GPU 0: A100 (UUID: GPU-{tag})\nGPU 1: A100 (UUID: GPU-cut)
  MIG 1g.10gb Device 0: (UUID: MIG-a{tag})\n  MIG 1g.10gb Device 1: (UUID: MIG-b{tag})"""
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tag


def test_slices_count_as_devices_and_separate_runs_share_them_in_turn(machine, tmp_path):
    assert gpus.devices() == ["0", f"MIG-a{machine}", f"MIG-b{machine}"]

    def start(name, count, **variables):
        (tmp_path / name).mkdir()
        command = [sys.executable, "-c", CLAIM, str(count), tmp_path / name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | variables, **pipes)

    first = start("first", 1, CUDA_VISIBLE_DEVICES=f"GPU-{machine}")  # GPU 0 by its other name
    assert first.stdout.readline() == f"GPU-{machine}\n"
    large = start("large", 3)
    wait_for(lambda: any(tmp_path.glob("large/waiting.*")))
    small = start("small", 1)  # two devices are free, but it has come later
    wait_for(lambda: any(tmp_path.glob("small/waiting.*")))
    first.communicate()
    assert large.communicate()[0].count(",") == 2 and small.communicate()[0] == "0\n"


def test_a_gpu_is_taken_if_there_is_one_and_only_by_those_who_ask(project):
    body = "own['gpus'] = len(os.environ['CUDA_VISIBLE_DEVICES'])"
    for visible, asked, count in (("7", "auto", 1), ("", "auto", 0), ("7", 0, 0)):
        project.environment["CUDA_VISIBLE_DEVICES"] = visible
        project.write_loop(body, resources={"gpus": asked}).afp("run", "--force")
        assert project.recorded("gpus") == [count]


def test_jax_does_not_use_the_cpu_in_silence(project):
    if subprocess.run([sys.executable, "-c", "import jax; jax.devices('gpu')"]).returncode == 0:
        pytest.skip("this machine has a GPU")
    project.environment["CUDA_VISIBLE_DEVICES"] = "7"
    project.write_loop(top="import jax", resources={"gpus": 1})
    assert "JAX finds none" in project.afp("run", succeeds=False)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cuda:7", "mps:0"])
def test_a_tensor_that_was_saved_on_a_gpu_loads_without_it(device, monkeypatch):
    torch = pytest.importorskip("torch")
    with monkeypatch.context() as patched:
        patched.setattr(torch.serialization, "location_tag", lambda _: device)
        saved = pickle.dumps({"weights": torch.arange(3.0)})
    assert device.encode() in saved
    assert Unpickler(io.BytesIO(saved)).load()["weights"].tolist() == [0, 1, 2]


def test_a_run_reads_what_it_wrote_whatever_the_file_systems_clock_says(project):
    body = "np.save('w.npy', 3); os.utime('w.npy', (1, 1)); own['w'] = np.load('w.npy')"
    project.write_loop(body).afp("run")
    assert project.recorded("w") == [3]
    assert is_of_the_system("/System/Library/CoreServices/SystemVersion.plist")
