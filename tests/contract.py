"""The run that every method repeats in several ways. As a script, it is one of two ranks."""

import sys
from pathlib import Path

import torch

from hf_noisysent.methods import METHODS

from toys import tiny_model, toy_dataset, toy_trainer, trained_weights

CASES = [(method, kind) for method in METHODS for kind in ("netab", "bert")]
SETTINGS = {
    "num_train_epochs": 4,
    "warmup_epochs": 1,
    "optim": "sgd",
    "learning_rate": 0.3,
    "smoothing": 0.05,
}


def contract_weights(folder, method, kind, **arguments):
    """11 rows leave a last step that fills neither the batch nor the ranks."""
    model, dataset = tiny_model(kind, classes=3).double(), toy_dataset(11, (0.4, 0.3, 0.3))
    return trained_weights(folder, model, dataset, method=method, class_weights=[1, 2, 3], **SETTINGS | arguments)


def lopsided_weights(folder, batch):
    """The second rank gets only rows whose label the model denies, so its gate stays empty."""
    model = tiny_model().double()
    model.classifier.bias.data = torch.tensor([9.0, -9.0]).double()
    dataset = toy_dataset(8).map(lambda row, place: {"label": place // 2 % 2}, with_indices=True)
    arguments = {
        "train_sampling_strategy": "sequential",
        "warmup_epochs": 0,
        "method_kwargs": {"guard": False},
    }
    return trained_weights(folder, model, dataset, per_device_train_batch_size=batch, **arguments)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    args = toy_trainer(folder, tiny_model(), toy_dataset(4)).args
    assert args.world_size == 2
    split = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
    results = {case: contract_weights(folder, *case, **split) for case in CASES}
    results["lopsided"] = lopsided_weights(folder, 2)
    saving = {
        "method": "coteaching",
        "save_strategy": "steps",
        "save_steps": 2,
        "per_device_train_batch_size": 2,
    }
    for name, resume in (("unbroken", None), ("resumed", folder / "unbroken" / "checkpoint-4")):
        results[name] = trained_weights(folder / name, tiny_model(dropout=0.3), toy_dataset(11), resume, **saving)
    torch.save(results, folder / f"rank{args.process_index}.pt")
