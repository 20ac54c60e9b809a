"""Rewrites the tables of results in the README and the docs, and their plots, from docs/results/.

python recipes/doc_tables.py
"""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hf_noisysent.reports.comparison import runs_table, spread
from hf_noisysent.reports.markdown import markdown_table

DOCS = Path(__file__).parent.parent / "docs"
DOMAINS = ["movie", "laptop", "restaurant"]
CORPORA = ["tfns", "kfs", "tse", "as", "fp", "csa", "rtr", "sent140"]
LABELS = {"clean": "clean", "real": "one worker's", "0.2": "20% flipped", "0.4": "40% flipped"}
LEVELS = ["0", "LS1", "LS2", "LS3", "LS4"]
# Accuracy, in the order of DOMAINS.
NETAB_PAPER = {
    "NBSVM-uni": [0.6791, 0.7637, 0.7949],
    "NBSVM-bi": [0.6416, 0.7784, 0.7154],
    "CNN": [0.6667, 0.7737, 0.8329],
    "Adaptation": [0.6682, 0.7272, 0.8285],
    "Forward": [0.6864, 0.7547, 0.8329],
    "Backward": [0.6651, 0.7124, 0.7890],
    "Masking": [0.6708, 0.7188, 0.8219],
    "Co-teaching": [0.6150, 0.7145, 0.7978],
    "NetAb": [0.7047, 0.7928, 0.8593],
}
# Accuracy, a row for each of LEVELS and a column for each of CORPORA.
SMOOTHING_PAPER = {
    "textcnn": [
        [0.8141, 0.6851, 0.7049, 0.7647, 0.8319, 0.7090, 0.7918, 0.7626],
        [0.8237, 0.6852, 0.7074, 0.7761, 0.8382, 0.7234, 0.7860, 0.7455],
        [0.8233, 0.6801, 0.7029, 0.7740, 0.8357, 0.7245, 0.7920, 0.7540],
        [0.8216, 0.6792, 0.7066, 0.7771, 0.8369, 0.7183, 0.7780, 0.7455],
        [0.8204, 0.6843, 0.7029, 0.7730, 0.8344, 0.7338, 0.7860, 0.7444],
    ],
    "google-bert/bert-base-uncased": [
        [0.8689, 0.7896, 0.7881, 0.8256, 0.8803, 0.7149, 0.7780, 0.7626],
        [0.8769, 0.7981, 0.7917, 0.8411, 0.8930, 0.7202, 0.7820, 0.7636],
        [0.8744, 0.7964, 0.7912, 0.8318, 0.8955, 0.7181, 0.7780, 0.7647],
        [0.8710, 0.7913, 0.7881, 0.8390, 0.8968, 0.7254, 0.7780, 0.7711],
        [0.8740, 0.7956, 0.7889, 0.8421, 0.8955, 0.7181, 0.7860, 0.7594],
    ],
    "FacebookAI/roberta-base": [
        [0.8769, 0.8315, 0.7991, 0.8566, 0.8994, 0.8039, 0.8720, 0.8759],
        [0.8915, 0.8375, 0.7946, 0.8689, 0.9031, 0.8101, 0.8680, 0.8588],
        [0.8961, 0.8263, 0.8036, 0.8617, 0.9070, 0.8029, 0.8660, 0.8524],
        [0.8957, 0.8246, 0.7999, 0.8658, 0.9108, 0.8163, 0.8720, 0.8610],
        [0.8978, 0.8298, 0.8024, 0.8638, 0.9045, 0.8122, 0.8780, 0.8706],
    ],
}


def runs(*names: str) -> pd.DataFrame:
    return pd.concat(runs_table(json.loads((DOCS / "results" / name / "results.json").read_bytes())) for name in names)


def by_domain(folder: str, paper: dict[str, list[float]], key: str = "system") -> str:
    rows = []
    for system, own in runs(folder).groupby(key, sort=False):
        ours = [spread(own["accuracy"][own["data"] == f"{domain}-noisy"]) for domain in DOMAINS]
        theirs = [f" ({score:.3f})" for score in paper[system]] if system in paper else [""] * 3
        place = list(paper).index(system) if system in paper else len(paper)
        rows.append((place, [system, *map(str.__add__, ours, theirs, strict=True)]))
    return markdown_table(["system", *DOMAINS], [row for _, row in sorted(rows, key=lambda entry: entry[0])])


def smoothing_table() -> str:
    ours = runs("smoothing_textcnn", "smoothing_encoders").groupby(["model", "smoothing", "data"])["accuracy"].mean()
    rows = []
    for model, table in SMOOTHING_PAPER.items():
        for level, scores in zip(LEVELS, table, strict=True):
            cells = [
                f"{ours[model, level, name]:.3f}" if (model, level, name) in ours else "not run" for name in CORPORA
            ]
            name = f"{Path(model).name.partition('-')[0]} {'plain' if level == '0' else level}"
            rows.append([name, *(f"{cell} ({score:.3f})" for cell, score in zip(cells, scores, strict=True))])
    return markdown_table(["", *CORPORA], rows)


def study(name: str) -> pd.DataFrame:
    """The runs of one study of recipes/benchmarks/accuracy.py."""
    every = pd.read_json(DOCS / "results" / "accuracy.jsonl", lines=True, dtype={"labels": str})
    return every[every["study"] == name]


def share_recovered(scores: pd.Series, clean: float) -> str:
    gain, cost = np.mean(scores["ours"]) - np.mean(scores["plain"]), clean - np.mean(scores["plain"])
    return "none" if gain <= 0 else "all" if gain >= cost else f"{gain / cost:.0%}"


def peers_table(name: str) -> str:
    scores, rows = study(name).groupby(["data", "labels", "system"])["accuracy"].agg(list), []
    errors = study(name).query("system == 'ours'").groupby(["data", "labels"])["calibration_error"].mean()
    for data, labels in sorted(
        {case[:2] for case in scores.index}, key=lambda case: (case[0], case[1] != "clean", case[1])
    ):
        own = scores[data, labels]
        cells = [spread(own[system]) if system in own else "" for system in ("plain", "cleanlab", "ours")]
        recovered = "" if labels == "clean" else share_recovered(own, np.mean(scores[data, "clean", "plain"]))
        error = f"{errors[data, labels]:.3f}" if "ours" in own else ""
        rows.append([data, LABELS[labels], *cells, recovered, error])
    return markdown_table(["data", "labels", "plain", "cleanlab", "ours", "recovered", "our calibration error"], rows)


def plot_peers() -> None:
    figure = Figure(figsize=(9, 3), layout="constrained")
    for panel, (data, own) in zip(figure.subplots(1, 3), study("minilm").groupby("data"), strict=True):
        order = [labels for labels in LABELS if labels in set(own["labels"])]
        for system in ("ours", "plain", "cleanlab"):
            scores = own[own["system"] == system].groupby("labels")["accuracy"].agg(["mean", "min", "max"])
            mean, low, high = scores.reindex(order).to_numpy().T
            panel.plot([LABELS[labels].replace(" ", "\n") for labels in order], mean, "o-", label=system)
            panel.fill_between(range(len(order)), low, high, alpha=0.15)
        panel.set_title(data)
        panel.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("test accuracy (band: 3 seeds)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(DOCS / "images" / "peers.png", dpi=90)


def jobs(file: str = "defaults") -> pd.DataFrame:
    """The results of recipes/benchmarks/defaults.py."""
    return pd.read_json(DOCS / "results" / f"{file}.jsonl", lines=True).set_index("job")


def on_domains(job: str, column: str = "accuracy", form: str = "{:.3f}", file: str = "defaults") -> list[str]:
    cells = jobs(file)[column].map(form.format)
    return list(cells.reindex([f"{job}-{domain}" for domain in DOMAINS], fill_value="not run"))


def reviews_table() -> str:
    rows = {
        "TF-IDF with logistic regression": on_domains("balanced", "tfidf"),
        "the NetAb paper": [f"{score:.3f}" for score in NETAB_PAPER["NetAb"]],
        "plain fine-tuning of RoBERTa-base, for one epoch": on_domains("plain", file="older_epyc"),
        "RoBERTa-base with our prompt, and no labels at all": on_domains("no-labels"),
        "ours by default, with RoBERTa-base": on_domains("balanced"),
        "plain fine-tuning of RoBERTa-large, for one epoch": on_domains("plain-best"),
        "RoBERTa-large with our prompt, and no labels at all": on_domains("no-labels-best"),
        "ours with the preset best, RoBERTa-large": on_domains("best"),
    }
    return markdown_table(["", *DOMAINS], [[name, *cells] for name, cells in rows.items()])


def presets_table() -> str:
    figures = {
        "accuracy": ("accuracy",),
        "calibration error": ("calibration_error",),
        "rows used": ("rows", "{:,.0f}"),
    }
    rows = [
        [preset, name, *on_domains(preset, *figure)]
        for preset in ("balanced", "best", "fast")
        for name, figure in figures.items()
    ]
    seeds = jobs()["accuracies"][[f"fast-{domain}" for domain in DOMAINS]]
    rows.append(["fast", "accuracy of each seed", *(", ".join(f"{score:.3f}" for score in run) for run in seeds)])
    return markdown_table(["preset", "", *DOMAINS], rows)


def command_times_table() -> str:
    figures = {
        "seconds": ("seconds", "{:.0f}"),
        "peak memory in GB": ("gigabytes", "{:.1f}"),
        "accuracy": ("accuracy", "{:.3f}"),
    }
    files = {"AMD EPYC": "defaults", "Intel Xeon": "xeon", "first-generation EPYC": "older_epyc"}
    rows = [
        [processor, name, *on_domains("balanced", *figure, file)]
        for processor, file in files.items()
        for name, figure in figures.items()
    ]
    return markdown_table(["processor", "", *DOMAINS], rows)


def other_times_table() -> str:
    timed = jobs().dropna(subset="gigabytes").sort_index()
    rows = [
        [job, f"{run['core_seconds'] / 60:.0f}", f"{run['gigabytes']:.1f}"]
        for job, run in timed.iterrows()
        if not job.startswith(("balanced", "modernbert"))
    ]
    return markdown_table(["job", "minutes of one core", "peak memory in GB"], rows)


def other_jobs_table() -> str:
    def score(job: str) -> str:
        if job not in results.index:
            return ""
        run = results.loc[job]
        error = "" if np.isnan(run["mean_error"]) else f" ({run['mean_error']:.2f})"
        return f"{run['average_precision' if job.endswith('audit') else 'accuracy']:.3f}{error}"

    results, rows = jobs(), []
    for job, run in results[~results.index.str.endswith(tuple(DOMAINS))].sort_index().iterrows():
        if not job.startswith(("plain", "no-labels")):
            scores = [score(job), score(f"plain-{job}"), score(f"no-labels-{job}"), f"{run['tfidf']:.3f}"]
            rows.append([job, *scores, f"{run['rows']:,.0f}"])
    return markdown_table(["job", "ours", "plain", "no labels", "TF-IDF", "rows used"], rows)


def modernbert_table() -> str:
    systems = {"with the prompt": "modernbert-laptop", "with --prompt none": "modernbert-no-prompt-laptop"}
    scores = ["accuracy", "calibration_error"]
    rows = [[name, *(f"{jobs().loc[job, score]:.3f}" for score in scores)] for name, job in systems.items()]
    return markdown_table(["", *(score.replace("_", " ") for score in scores)], rows)


def languages_table() -> str:
    every = pd.read_json(DOCS / "results" / "languages.jsonl", lines=True)
    scores = every.pivot(index="encoder", columns="language", values="accuracy")
    scores = scores.assign(mean=scores.mean(axis=1)).sort_values("mean")
    rows = [[Path(name).name, *(f"{score:.3f}" for score in own)] for name, own in scores.iterrows()]
    return markdown_table(["encoder", *scores.columns], rows)


CHECKED = runpy.run_path(str(Path(__file__).with_name("checked_tables.py")))
TABLES = CHECKED["TABLES"] | {
    "reviews": reviews_table,
    "command-times": command_times_table,
    "presets": presets_table,
    "other-jobs": other_jobs_table,
    "other-times": other_times_table,
    "modernbert": modernbert_table,
    "languages": languages_table,
    "peers-minilm": lambda: peers_table("minilm"),
    "peers-roberta": lambda: peers_table("roberta"),
    "distilled": lambda: by_domain("distilled", {}),
    "netab": lambda: by_domain("netab_table2", NETAB_PAPER),
    "smoothing": smoothing_table,
    "smoothing-noisy": lambda: by_domain("smoothing_noisy", {}, "name"),
    "default-cnn": lambda: by_domain("default_cnn", {}),
}


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        return f"<!-- table: {match[1]} -->\n{TABLES[match[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- table: (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    plot_peers()
    CHECKED["plot_checked_rows"]()
    for path in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
