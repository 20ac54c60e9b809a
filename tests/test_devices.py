"""What we do on GPUs, tested on the processor: against a faked CUDA, and with the GPU's code path forced."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForSequenceClassification

from hf_noisysent import InputError, NoisyLabelArguments, TextClassifier
from hf_noisysent.features.reading import FeatureReader, Texts
from hf_noisysent.models.hardware import default_device, devices_for, half_precision, using_device
from hf_noisysent.models.netab import convolution

from toys import tiny_model, tiny_tokenizer, toy_dataset, toy_frame, toy_trainer, trained_weights


@pytest.fixture
def gpus(monkeypatch):
    """Three cards that can be asked about and chosen. Moving a tensor to one fails."""
    state = SimpleNamespace(current=0, has_bf16=True)

    @contextmanager
    def device(index):
        before, state.current = state.current, index
        yield
        state.current = before

    fakes = {
        "accelerator.current_accelerator": lambda check_available=False: torch.device("cuda"),
        "accelerator.device_count": lambda: 3,
        "cuda.is_available": lambda: True,
        "cuda.device_count": lambda: 3,
        "cuda.is_bf16_supported": lambda including_emulation=True: state.has_bf16 or including_emulation,
        "cuda.set_device": lambda device: setattr(state, "current", device.index),
        "cuda.device": device,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(f"torch.{name}", fake)
    for check in ("is_torch_bf16_gpu_available", "is_torch_cuda_available"):
        monkeypatch.setattr(f"transformers.training_args.{check}", lambda: True, raising=False)
    return state


@pytest.fixture
def padded(monkeypatch):
    return lambda: monkeypatch.setattr(convolution, "pack_texts", convolution.pad_texts)


def test_a_run_uses_one_of_several_gpus(gpus):
    args = NoisyLabelArguments(per_device_train_batch_size=8)
    assert (args.device, args.n_gpu, args.train_batch_size) == (torch.device("cuda:0"), 1, 8)
    with using_device("cuda:2"):
        assert (NoisyLabelArguments().device, default_device(), gpus.current) == (*[torch.device("cuda:2")] * 2, 2)
    assert gpus.current == 0


@pytest.mark.parametrize(
    ("has_bf16", "given", "precision"),
    [
        (True, {}, "bf16"),
        (True, {"fp16": True}, "fp16"),
        (True, {"bf16": False}, "no"),
        (False, {}, "fp16"),
        (False, {"fp16": False}, "no"),
        (False, {"bf16": False}, "no"),
    ],
)
def test_the_precision_suits_the_card(gpus, has_bf16, given, precision):
    gpus.has_bf16 = has_bf16
    assert NoisyLabelArguments(**given).mixed_precision == precision


@pytest.mark.parametrize(
    ("name", "features", "precision"),
    [
        ("AMD EPYC", ["avx512_bf16"], torch.bfloat16),
        ("AMD EPYC", [], None),
        ("Intel Xeon", ["avx512_bf16", "amx_bf16"], torch.bfloat16),
        ("Intel Xeon", ["avx512_bf16"], None),
    ],
)
def test_a_processor_gets_bf16_only_where_it_is_faster(name, features, precision, monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"cpu_name": name} | dict.fromkeys(features, True))
    assert half_precision(torch.device("cpu")) == precision


def test_workers_take_the_gpus_in_turn(gpus):
    assert devices_for(4) == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]
    for name in ("cpu", "cuda:1"):
        with using_device(name):
            assert devices_for(2) == [name, name]


def test_a_launched_process_keeps_to_its_own_gpu(gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert default_device() == torch.device("cuda:1")
    with pytest.raises(InputError, match="launcher"), using_device("cuda:2"):
        pass


def test_every_command_can_be_kept_off_the_gpu(cli, trained, encoder, reviews, tmp_path, monkeypatch):
    # There is a GPU for us to choose, on which any model would fail.
    monkeypatch.setattr("hf_noisysent.models.hardware.found_gpu", lambda: torch.device("fpga"))
    student = ["--model", "netab", "--vectors", "random", "--max-steps", 2, "--teacher"]
    cli("train", reviews, *student, encoder, "--output-dir", tmp_path / "a", "--device", "cpu")
    cli("train", reviews, *student, trained, "--output-dir", tmp_path / "b", "--use-cpu")
    cli("compare", reviews, *student, trained, "--seeds", 1, "--output-dir", tmp_path / "c", "--device", "cpu")
    cli("audit", reviews, "--model", encoder, "--output", tmp_path / "audit.csv", "--device", "cpu")
    cli("predict", trained, reviews, "--device", "cpu")
    cli("evaluate", trained, reviews, "--device", "cpu")
    assert "no device 'gpu' here. Choose from cpu" in cli("evaluate", trained, reviews, "--device", "gpu", status=2)[1]


def test_no_model_of_ours_asks_the_hub_for_kernels(encoder, trained, tmp_path):
    model = AutoModelForSequenceClassification.from_pretrained(encoder)
    toy_trainer(tmp_path, model, toy_dataset(10))
    assert not model.use_kernels
    assert not TextClassifier.load(str(trained)).model.use_kernels


def test_reading_backs_off_when_memory_runs_out():
    classifier, texts = TextClassifier(tiny_model("bert"), tiny_tokenizer()), toy_frame(40)["text"]
    expected, room = classifier.probabilities(texts), 3

    def allocate(module, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    classifier.model.get_input_embeddings().register_forward_pre_hook(allocate)
    np.testing.assert_allclose(classifier.probabilities(texts), expected, atol=0.01)
    room = 0
    with pytest.raises(InputError, match="too little memory"):
        classifier.probabilities(texts)


def test_a_prediction_that_overflows_fp16_is_made_again(monkeypatch):
    classifier, texts = TextClassifier(tiny_model("bert"), tiny_tokenizer()), toy_frame(8)["text"]
    classifier.model.classifier.weight.data *= 1e6
    expected = classifier.model.eval()(**tiny_tokenizer()(list(texts), padding=True, return_tensors="pt")).logits
    monkeypatch.setattr("hf_noisysent.models.classifier.half_precision", lambda device: torch.float16)
    np.testing.assert_allclose(classifier.probabilities(texts), expected.softmax(1).detach(), atol=1e-4)


def test_features_that_overflow_fp16_are_read_again():
    model, texts = tiny_model("bert"), Texts.of(toy_frame(8)["text"], tiny_tokenizer())
    model.bert.encoder.layer[0].output.dense.weight.data *= 1e6
    half, full = (FeatureReader(model, precision).compute(texts, np.arange(8)) for precision in (torch.float16, None))
    assert half == full


def test_padded_texts_train_as_packed_ones_do(padded, tmp_path):
    def train():
        return trained_weights(tmp_path, tiny_model().double(), toy_dataset(60), method="netab", max_steps=10)

    packed = train()
    padded()
    torch.testing.assert_close(train(), packed)


class Waits(TorchDispatchMode):
    """Counts the operators whose result, or its shape, the host would have to fetch from a GPU."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        by_mask = name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])
        self.count += by_mask or name in ("_local_scalar_dense", "nonzero", "bincount", "_unique2")
        return operator(*args, **kwargs or {})


def test_a_netab_step_waits_for_the_gpu_once(padded, tmp_path, monkeypatch):
    def waits(steps):
        settings = {"method": "netab", "warmup_epochs": 0, "optim": "sgd", "max_steps": steps}
        trainer = toy_trainer(tmp_path, tiny_model(dropout=0.5), toy_dataset(100), **settings)
        with Waits() as mode:
            trainer.train()
        return mode.count

    padded()
    range_checks = 2  # `one_hot` makes them only on a processor
    assert (waits(9) - waits(4)) / 5 - range_checks == 1
