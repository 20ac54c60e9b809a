"""Finds a corpus's files in `NOISYSENT_DATA_DIR`, or downloads and checks them."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import datasets
from huggingface_hub import hf_hub_download

from ...errors import InputError, first_line
from ...extras import require_extra

DATA_DIR_VARIABLE = "NOISYSENT_DATA_DIR"


@dataclass(frozen=True)
class Url:
    address: str
    member: str = ""  # the file to take, if the address is an archive

    def fetch(self, again: bool = False) -> Path:
        # With ETags, even a cached file would need the network.
        config = datasets.DownloadConfig(force_download=again, max_retries=1, use_etag=False)
        manager = datasets.DownloadManager(download_config=config, record_checksums=False)
        download = manager.download(self.address)
        return Path(manager.extract(download), self.member) if self.member else Path(download)

    def __str__(self) -> str:
        return self.address


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str

    def fetch(self, again: bool = False) -> Path:
        return Path(hf_hub_download(self.repository, self.name, repo_type="dataset", force_download=again))

    def __str__(self) -> str:
        return f"https://huggingface.co/datasets/{self.repository}"


@dataclass(frozen=True)
class KaggleFile:
    dataset: str
    name: str

    def fetch(self, again: bool = False) -> Path:
        require_extra("kaggle", "Downloading from Kaggle")
        import kagglehub

        # Unless it is given a version, kagglehub asks Kaggle for one before it looks in its cache.
        versions = Path(kagglehub.config.get_cache_folder(), "datasets", self.dataset, "versions")
        cached = [int(path.parent.name) for path in versions.glob(f"[0-9]*/{self.name}")]
        handle = f"{self.dataset}/versions/{max(cached)}" if cached else self.dataset
        return Path(kagglehub.dataset_download(handle, self.name, force_download=again))

    def __str__(self) -> str:
        return f"https://www.kaggle.com/datasets/{self.dataset}"


@dataclass(frozen=True)
class HubDataset:
    """A Hub copy with the columns `text` and `label`, whose files differ from the original ones."""

    repository: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"https://huggingface.co/datasets/{self.repository}"


@dataclass(frozen=True)
class CorpusFile:
    """`path` is the file's place in the data folder. A `remote` that is text names a page to visit."""

    path: str
    remote: Url | HubFile | KaggleFile | str
    sha256: str | None = None

    def local_copy(self) -> Path | None:
        folder = os.environ.get(DATA_DIR_VARIABLE)
        path = Path(folder or "", self.path).expanduser()
        return path if folder and path.is_file() else None

    def is_intact(self, path: Path) -> bool:
        return self.sha256 is None or hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256

    def obtain(self) -> Path:
        path = self.local_copy()
        if path is None and not isinstance(self.remote, str):
            fetch: Callable[..., Path] = self.remote.fetch
            try:
                path = fetch()
                path = path if self.is_intact(path) else fetch(again=True)
            except Exception as error:  # each client has its own family of network errors
                raise InputError(f"The download failed ({first_line(error)}). {self.advice()}") from error
        if path is None:
            raise InputError(self.advice())
        if not self.is_intact(path):
            raise InputError(f"{path} is partial or changed: its checksum is wrong. {self.advice()}")
        return path

    def advice(self) -> str:
        return (
            f"Get {Path(self.path).name} from {self.remote}, save it as FOLDER/{self.path}, "
            f"and set {DATA_DIR_VARIABLE}=FOLDER."
        )
