"""Pushes a prepared data set to the Hub, with a card."""

import tempfile
from pathlib import Path

from datasets import Dataset, DatasetDict
from huggingface_hub import DatasetCard, DatasetCardData, HfApi

from ..data.rows import UNLABELLED, class_counts
from ..errors import InputError
from ..reports.markdown import as_markdown_text, markdown_table

COLUMN_NOTES = {
    "text": "The text.",
    "label": "Its class, which may be wrong.",
    "row": "Its number in the file that it was read from.",
    "group": "Rows with the same group come from one source, such as a review. Keep them in one split.",
    "inherited": "Whether the label describes the whole group, as a review's stars do, and not this text alone.",
    "trusted": "Whether a person has checked the label.",
    "given_label": f"The label that a trusted row had before it was checked, or {UNLABELLED} if it had none.",
    "soft_label": "The probability of each class, from several answers.",
    "original_label": "The label before noise was added.",
}


def push_dataset(
    data: Dataset | DatasetDict,
    repo_id: str,
    *,
    licence: str | None = None,
    credit: str | None = None,
    private: bool = True,
    token: str | None = None,
) -> str:
    """Upload every row, as Parquet with a card, and return the repository's id.

    Args:
        data: What `load_labelled_file`, `split_reviews` or `add_label_noise` returned.
        repo_id: The data set's name on the Hub.
        licence: The Hub's id of the licence, such as "cc-by-4.0".
        credit: Who wrote and labelled the texts.
        private: Whether a new repository is private. It is by default, because it holds your rows.
        token: A Hub token, if you are not logged in.
    """
    splits = data if isinstance(data, DatasetDict) else DatasetDict(train=data)
    api = HfApi(token=token)
    check_licence(licence)
    owner = "" if "/" in repo_id else f"{api.whoami()['name']}/"
    card = dataset_card(splits, owner + repo_id, licence, credit)
    repo_id = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True).repo_id
    with tempfile.TemporaryDirectory() as folder:
        for split, rows in splits.items():
            rows.to_parquet(Path(folder, f"{split}.parquet"))
        card.save(Path(folder, "README.md"))
        api.upload_folder(repo_id=repo_id, repo_type="dataset", folder_path=folder)
    return repo_id


def check_licence(licence: str | None) -> None:
    """The Hub refuses an id that it does not know, but only once there is a repository to upload to."""
    if licence is None:
        return
    try:
        DatasetCard(f"---\n{DatasetCardData(license=licence).to_yaml()}\n---\n").validate()
    except ValueError as error:
        raise InputError(
            f"The Hub does not know the licence {licence!r}. Give its id, such as 'cc-by-4.0', 'mit' or 'other'."
        ) from error


def dataset_card(splits: DatasetDict, repo_id: str, licence: str | None, credit: str | None) -> DatasetCard:
    features = next(iter(splits.values())).features
    names = features["label"].names
    header = DatasetCardData(
        license=licence,
        task_categories=["text-classification"],
        tags=["hf-noisysent", "noisy-labels"],
        configs=[{"config_name": "default", "data_files": [{"split": s, "path": f"{s}.parquet"} for s in splits]}],
    )
    counts = [[split, *class_counts(rows)] for split, rows in splits.items()]
    parts = [
        f"---\n{header.to_yaml()}\n---",
        f"# {as_markdown_text(repo_id.rpartition('/')[2])}",
        f"Labelled texts, prepared with hf-noisysent. Credit: {as_markdown_text(credit or 'not stated')}.",
        markdown_table(["split", *names], counts),
        markdown_table(["column", "meaning"], [[name, COLUMN_NOTES.get(name, "")] for name in features]),
        f"Train on it with `noisysent train {repo_id} --output-dir out`.",
    ]
    return DatasetCard("\n\n".join(parts) + "\n")
