"""Our speed as a ratio to what a user could run instead. Needs `pip install ".[benchmarks]"` and an idle machine.

python recipes/benchmarks/speed.py [JOB ...]
"""

import subprocess
import sys

from cnn_speed import netab_prediction, netab_training
from encoder_speed import default_prediction, encoder_prediction, fine_tuning
from measuring import SCRATCH, quieten, seconds, show
from onnx_speed import int8_export
from scale import large_files


def start_up() -> None:
    commands = {
        "importing Trainer": ["-c", "from transformers import Trainer"],
        "the help": ["-m", "hf_noisysent", "train", "--help"],
        "a mistyped flag": ["-m", "hf_noisysent", "train", "sample", "--modle", "netab"],
        "a mistyped file name": ["-m", "hf_noisysent", "train", "missing.csv", "--output-dir", SCRATCH.name],
    }
    rows = [
        [name, f"{seconds(subprocess.run, [sys.executable, *words], capture_output=True, repeats=2):.2f}"]
        for name, words in commands.items()
    ]
    show("Start-up", ["job", "seconds"], rows)


if __name__ == "__main__":
    quieten()
    jobs = (
        netab_training,
        netab_prediction,
        fine_tuning,
        encoder_prediction,
        default_prediction,
        int8_export,
        start_up,
        large_files,
    )
    by_name = {job.__name__.replace("_", "-"): job for job in jobs}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
