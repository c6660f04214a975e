"""Find a pretrained transformer and run it. Only this file needs the `pretrained` extra, and only once it is called."""

import contextlib
import functools
import gc
import importlib.util
import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError

WEIGHTS = "model.safetensors"  # numbers alone; the other usual form is a pickle, which can run code
DOWNLOADED = [WEIGHTS, "*.json", "*.txt", "*.model"]  # the weights, the settings and the tokeniser
PROMPT = "query: "  # the e5 encoders were trained with this before each text, and others hardly notice it
LAYERS = 2  # the last layer is specialised for search, and the one before it knows more of grammar and tone
LONGEST_WINDOW = 512  # tokens; attention costs the square of this
TOKENS_IN_A_BATCH = 2048  # enough to keep a CPU's multipliers busy, and few enough to stay in its cache
KEPT_KERNELS = 32  # torch compiles some for each shape of batch; its usual 1,024 take 600 MB and save no time


def located(name: str, revision: str | None = None) -> Path:
    """The encoder's folder. One that is named on the model hub is downloaded the first time, and only then."""
    if importlib.util.find_spec("sentence_transformers") is None:
        raise KnockError("recipe pretrained needs an extra; in the project's folder, run: pip install '.[pretrained]'")
    is_folder = Path(name).is_absolute() and os.path.isdir(name)
    folder = Path(name) if is_folder else _from_the_hub(name, revision)
    if not (folder / WEIGHTS).is_file():
        raise KnockError(f"the encoder {name} has no {WEIGHTS}; pickled weights are never loaded")
    return folder


def revision_of(name: str) -> str:
    """The hub's commit, or a digest of a folder's files."""
    folder = located(name)
    if not Path(name).is_absolute():
        return folder.name
    return files.digest(*(path.read_bytes() for pattern in DOWNLOADED for path in sorted(folder.glob(pattern))))


def _from_the_hub(name: str, revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download

    snapshot = functools.partial(
        snapshot_download, name, revision=revision, allow_patterns=DOWNLOADED, ignore_patterns="*/*"
    )
    with contextlib.suppress(OSError, ValueError):
        folder = Path(snapshot(local_files_only=True))
        if (folder / WEIGHTS).is_file():
            return folder
    try:
        with _quietly():
            return Path(snapshot())
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise KnockError(f"the encoder {name} is neither a folder nor on the model hub; check it") from None
    except Exception:  # a network fails in many ways, and a mirror of the hub refuses unknown names in its own
        raise KnockError(
            f"cannot download the encoder {name}; check its name and the network, "
            "or use a copy in a folder (see docs/pretrained.md)"
        ) from None


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The libraries log each retry and each unused weight, around a failure that is reported in one line."""
    import logging  # here, as it would slow the start of every step

    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)


@contextlib.contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """The libraries' imports make a million objects and no garbage; searching them would take seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Network:
    """A transformer in memory, on a GPU if sentence-transformers finds one."""

    def __init__(self, folder: Path) -> None:
        try:
            with _quietly(), _without_collecting_garbage():
                self.model = _loaded(folder)
        except Exception as error:  # the folder may hold anything
            reason = str(error).strip().partition("\n")[0]
            raise KnockError(f"cannot load the encoder in {folder}; choose another ({reason})") from None
        self.one_at_a_time = threading.Lock()  # a tokeniser is not thread-safe

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """(m, d) of length 1: the mean of the last layers' states over all of a text's tokens."""
        with self.one_at_a_time:
            windows, owners = self._windows(texts)
            sums = np.zeros((len(texts), LAYERS, self.model.get_embedding_dimension()), np.float32)
            for batch in _batches_of_one_length(windows):
                np.add.at(sums, owners[batch], self._summed_states([windows[index] for index in batch]))
        return _of_length_one(_of_length_one(sums).sum(axis=1))

    def _windows(self, texts: Sequence[str]) -> tuple[list[list[int]], np.ndarray]:
        """The texts' tokens, cut into windows that the transformer can take; and the text that each is from."""
        found = self.model.tokenizer(
            [PROMPT + text for text in texts],
            truncation=True,
            max_length=min(self.model.max_seq_length, LONGEST_WINDOW),
            return_overflowing_tokens=True,
        )
        return found["input_ids"], np.array(found["overflow_to_sample_mapping"])

    def _summed_states(self, windows: list[list[int]]) -> np.ndarray:
        """(windows, LAYERS, d)"""
        import torch

        with torch.inference_mode():
            tokens = torch.tensor(windows, device=self.model.device)
            states = self.model({"input_ids": tokens, "attention_mask": torch.ones_like(tokens)})
            layers = states["all_layer_embeddings"][-LAYERS:]
            return torch.stack([layer.float().sum(dim=1) for layer in layers], dim=1).cpu().numpy()


def _loaded(folder: Path) -> Any:
    """Built from its parts, so that the folder cannot name code to run, nor other weights than WEIGHTS."""
    for variable in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(KEPT_KERNELS))
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Transformer
    from transformers.utils import logging as transformers_logging

    transformers_logging.disable_progress_bar()
    safely = {"trust_remote_code": False, "local_files_only": True}
    transformer = Transformer(
        str(folder),
        model_kwargs=safely | {"use_safetensors": True, "attn_implementation": None, "dtype": torch.float32},
        config_kwargs=safely | {"transformers_weights": None, "output_hidden_states": True},
        processor_kwargs=dict(safely),
    )
    model = SentenceTransformer(modules=[transformer]).eval()
    if model.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        model.to(torch.bfloat16)  # more than twice as quick on a CPU that has it, and far slower on any other
    return model


def _batches_of_one_length(windows: list[list[int]]) -> Iterator[list[int]]:
    """Such batches need no padding, which would cost as much as real tokens."""
    by_length = sorted(range(len(windows)), key=lambda index: len(windows[index]))
    for length, group in itertools.groupby(by_length, key=lambda index: len(windows[index])):
        indices, size = list(group), TOKENS_IN_A_BATCH // length
        for start in range(0, len(indices), size):
            yield indices[start : start + size]


def _of_length_one(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
