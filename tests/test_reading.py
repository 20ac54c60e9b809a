import bz2
import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, Value
from hypothesis import given
from hypothesis import strategies as st

from hf_noisysent import InputError, load_labelled_file
from hf_noisysent.data.files.tables import read_table
from hf_noisysent.data.files.writing import write_table
from hf_noisysent.workflows.options import DataOptions
from hf_noisysent.workflows.preparation import prepare_data

FRAME = pd.DataFrame({"text": ['Good; "really", good', "NA", "null", "café"], "label": ["pos", "neg", "neg", "pos"]})
CLEAN = FRAME.to_csv(index=False)


def contents(dataset):
    return [(row["text"], dataset.features["label"].int2str(row["label"])) for row in dataset]


def load_text(tmp_path, text, name="data.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_labelled_file(tmp_path / name, **options)


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", text)
    return buffer.getvalue()


def workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes", header=False, index=False)
        FRAME.to_excel(book, sheet_name="rows", index=False, startrow=2)
        book.sheets["rows"]["A1"] = "Survey, 2026"
    return buffer.getvalue()


FILES = {
    "a [1].csv": CLEAN,
    "index.csv": FRAME.to_csv(),
    "excel.CSV": "sep=;\r\n" + FRAME.to_csv(sep=";", index=False, lineterminator="\r\n"),
    "case.csv": FRAME.assign(label=[" Pos ", "NEG", "neg", "POS"]).rename(columns=str.title).to_csv(index=False),
    "a.tsv": FRAME.to_csv(sep="\t", index=False),
    "a.txt": FRAME.to_csv(sep="\t", index=False),
    "a.json": FRAME.to_json(orient="records", indent=2),
    "by_column.json": FRAME.to_json(),
    "wrapped.json": json.dumps({"version": 1, "data": FRAME.to_dict("records")}),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "a.jsonl": "\ufeff" + FRAME.to_json(orient="records", lines=True) + "\n\n",
    "a.parquet": FRAME.to_parquet(),
    "a.xlsx": workbook(),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.jsonl.bz2": bz2.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "a.zip": zipped(CLEAN),
    "a.train": "".join(f"__label__{label} {text}\n" for text, label in FRAME.to_numpy()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(tmp_path, name):
    assert contents(load_text(tmp_path, FILES[name], name)) == list(FRAME.itertuples(index=False, name=None))


TEXTS = st.text(st.sampled_from('ab é,;\t|"\n😀'), min_size=1, max_size=12).filter(str.strip)


@given(
    texts=st.lists(TEXTS, min_size=2, max_size=8),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    top=st.sampled_from([[], [["Reviews"]], [["Reviews, 2026", ""], []], [["Exported", "today"], ["", ""]]]),
    gap=st.sampled_from([[], [[]], [["", ""]]]),
    bom=st.sampled_from(["", "\ufeff"]),
    one=st.sampled_from(["1", "1.0", " 1 ", "+1", "1,0"]),
)
def test_a_file_as_saved_equals_the_clean_one(tmp_path_factory, texts, separator, ending, top, gap, bom, one):
    rows = [[text, one if place % 2 else "0"] for place, text in enumerate(texts)]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=ending).writerows(
        [*top, ["Text", "label"], rows[0], *gap, *rows[1:], *gap]
    )
    dataset = load_text(tmp_path_factory.getbasetemp(), bom + file.getvalue())
    assert contents(dataset) == [(text, str(place % 2)) for place, text in enumerate(texts)]


@given(
    st.lists(st.text(st.sampled_from("=+-@'1a ,\t\"\n"), max_size=6), min_size=1, max_size=6),
    st.sampled_from([".csv", ".tsv", ".jsonl", ".json", ".parquet"]),
)
def test_written_texts_come_back_and_are_never_formulas(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table([pd.DataFrame({"text": texts, "label": "x"})] * 2, path)
    assert read_table(path)["text"].tolist() == texts * 2
    if suffix == ".csv":
        for cell in pd.read_csv(path, dtype=str, na_filter=False)["text"]:
            assert not cell.lstrip().startswith(tuple("=+-@")) or cell.lstrip("+-").isdigit()


def test_excel_cells_stay_text(tmp_path):
    write_table([pd.DataFrame({"text": ["=1+1", "{=A1}"], "label": "a"})], tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("=1+1", "s"), ("{=A1}", "s")]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["NA", "None", "null"], ["NA", "None", "null"]),
        (["1", "0", "-1"], ["-1", "0", "1"]),
        ([str(n) for n in range(10, 0, -1)], [str(n) for n in range(1, 11)]),
        (["Sports", "sports ", "Sports", "arts"], ["arts", "Sports"]),
    ],
)
def test_label_names(tmp_path, labels, names):
    dataset = load_text(tmp_path, "text,label\n" + "".join(f"t,{label}\n" for label in labels))
    assert dataset.features["label"].names == names
    assert [label.lower() for _, label in contents(dataset)] == [label.strip().lower() for label in labels]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,label\na,4\nb,4.5\n", r"Row 1: the label 4.5"),
        ("text,label\na,x\nb,X\n", "single class"),
        ("text,label\na,-1\nb,-1\n", "unlabelled"),
        ("text,label\n" + "".join(f"a,{n}\n" for n in range(30)), "looks like an id"),
        ("foo,bar\na,b\n", "'foo', 'bar'.*--text-column"),
        ("review,comment,label\na,b,c\n", "could be in 'review', 'comment'"),
        ("text,label\na,x\nb, c,y\n", "line 3.*3 cells"),
        ('text,label\n"open,x\nb,y\n', "quote"),
        ("text,label\n", "no data rows"),
        ("", "no data rows"),
        (("text,label\n" + "café “very” good 😀,x\n" * 9).encode() + b"caf\xe9,y\n", "--encoding"),
        ('{"text": "a"}\n{"text": "b"}{"text": "c"}\n', "line 2 is not JSON"),
        ("__label__a __label__b text\n", "2 labels"),
    ],
)
def test_bad_files_get_their_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, text)


def test_other_encodings_and_unquoted_tabs(tmp_path):
    assert contents(load_text(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16"))[3] == ("café", "pos")
    assert contents(load_text(tmp_path, 'text\tlabel\n"Up" is fun\ta\n"no\tb\n', "a.tsv")) == [
        ('"Up" is fun', "a"),
        ('"no', "b"),
    ]


def test_rows_without_text_or_label_are_reported(tmp_path, caplog):
    assert len(load_text(tmp_path, "text,label\na,x\n ,y\nb,\nc,y\n")) == 2
    assert "1 of 4 rows with no text (row 1)" in caplog.text
    assert "1 of 4 rows with no label (row 2)" in caplog.text


def test_a_folder_for_each_class(tmp_path):
    for place, (text, label) in enumerate(FRAME.to_numpy()):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{place}.txt").write_text(text + "\n", encoding="utf-8")
    (tmp_path / "pos/.DS_Store").write_bytes(b"\xff")
    assert set(contents(load_labelled_file(tmp_path))) == set(FRAME.itertuples(index=False, name=None))


def test_splits_agree_on_labels(tmp_path, caplog):
    def split(names, labels):
        features = Features(text=Value("string"), label=ClassLabel(names=names))
        return Dataset.from_dict({"text": [f"t{n}" for n in range(len(labels))], "label": labels}, features)

    splits = DatasetDict(
        train=split(["z", "a", "m"], [0, 1, 2]), validation=split(["m", "z"], [0, 1]), test=split(["z", "a"], [-1, -1])
    )
    run = prepare_data(splits, DataOptions())
    assert run.label_names == ["z", "a", "m"]
    assert {name: list(rows["label"]) for name, rows in run.evaluation.items()} == {"validation": [2, 0]}
    assert "test split is unlabelled" in caplog.text
    assert "2 of the 2 validation texts are also in the training data" in caplog.text
    with pytest.raises(InputError, match="Row 1: the label 'q' is unknown"):
        load_text(tmp_path, "text,label\na,Z\nb,q\n", label_names=run.label_names)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words.csv", "text,verdict,about\nfirst,a,x\nsecond,tweet,item\n"),
        ("title.csv", "Reviews, March 2024\ntext,verdict\nfirst,a\nsecond,tweet\n"),
        ("joined.csv", "text,verdict\nfirst,a\ntext,verdict\nsecond,tweet\n"),
        ("spaced.csv", 'verdict, text\na, "first"\ntweet., second\n'),
    ],
)
def test_the_header_is_found_once(tmp_path, name, text):
    rows = contents(load_text(tmp_path, text, name, label_column="verdict"))
    assert [(text, label.rstrip(".")) for text, label in rows] == [("first", "a"), ("second", "tweet")]


def test_stray_quotes_never_join_the_lines_of_a_tsv(tmp_path):
    assert len(load_text(tmp_path, 'text\tlabel\n"so\ta\nfine\tb\nat 15"\ta\n', "a.tsv")) == 3


@pytest.mark.parametrize("columns", [["text", "label"], ["label", "text"]])
@pytest.mark.parametrize("text", ["so\tfar\nso good", "so far\nso\tgood"])
def test_a_written_text_that_looks_like_two_rows_comes_back_whole(columns, text, tmp_path):
    frame = pd.DataFrame({"text": ["fine", text], "label": ["a", "b"]})[columns]
    write_table([frame], tmp_path / "a.tsv")
    assert read_table(tmp_path / "a.tsv").to_dict() == frame.to_dict()
    assert pd.read_csv(tmp_path / "a.tsv", sep="\t").to_dict() == frame.to_dict()


@pytest.mark.parametrize("separator", ";|\t")
def test_a_comma_in_the_first_text_does_not_make_it_a_header(separator, tmp_path):
    rows = [("so very late,", "text"), *((f"so {'very ' * n}fine", ["review", "text"][n % 2]) for n in range(7))]
    content = "".join(separator.join([text, str(100 + n), label]) + "\n" for n, (text, label) in enumerate(rows))
    assert contents(load_text(tmp_path, content)) == rows


def test_ids_and_odd_characters_survive(tmp_path):
    FRAME.assign(id=1234567890123456789).set_index("id").to_parquet(tmp_path / "a.parquet")
    write_table([read_table(tmp_path / "a.parquet")], tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx")["id"][0] == "1234567890123456789"
    lines = (
        '{"text": "cut \\ud83d", "label": "caf\u00e9"}\n{"text": "b", "label": "cafe\u0301"}\n{"text": "c", "label": 1}'
    )
    assert load_text(tmp_path, lines, "a.jsonl").features["label"].names == ["1", "caf\u00e9"]
