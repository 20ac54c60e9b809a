"""The usual names of columns."""

import re

# For each role, tiers of names. A name in an earlier tier wins; two in one tier are ambiguous.
COLUMN_NAMES = {
    "text": (
        "text",
        "sentence sentences texts review reviews reviewtext reviewbody tweet tweets tweettext fulltext comment "
        "comments commenttext content body message document phrase utterance feedback",
    ),
    "label": (
        "label labels",
        "sentiment class category polarity topic intent target emotion",
        "stars star rating ratings starrating score overall",
        "gold goldlabel classindex classid classname labelid labelname labeltext categories classification "
        "annotation cats choice",
    ),
    "group": ("group groupid",),
    "item": ("item itemid task taskid", "id"),
    "worker": ("worker", "workerid", "annotator", "annotatorid", "rater", "raterid", "labeler labeller coder"),
}
# A longer name, such as `airline_sentiment`, counts by its last word, unless its first marks it as derived.
LAST_WORDS = {"text": "text body content", "label": "label labels sentiment polarity emotion intent class rating"}
DERIVED_WORDS = ("label", "soft", "given", "new", "original", "suggested", "predicted", "pred")
KNOWN_NAMES = {name for tiers in COLUMN_NAMES.values() for tier in tiers for name in tier.split()}
MEANINGLESS_NAME = re.compile(r"(?:column|col|field|unnamed:|v|x)?\d+")


def column_key(name: object) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", str(name)).casefold()


def own_name(name: str) -> str:
    """The key of a name without its prefix, as in `data.text` and `INPUT:text`."""
    return column_key(re.split(r"[.:]", name)[-1])


def has_last_word(name: str, role: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)
    if not 2 <= len(words) <= 3 or words[0].lower() in DERIVED_WORDS:
        return False
    return words[-1].lower() in LAST_WORDS.get(role, "").split()


def is_known_name(name: str) -> bool:
    if len(name) > 40:
        return False
    is_one_piece = not re.search(r"[\s,;|]", name.strip())  # and not words, or cells that were split wrongly
    is_compound = is_one_piece and any(has_last_word(name, role) for role in LAST_WORDS)
    return is_compound or own_name(name) in KNOWN_NAMES


def is_meaningless(name: str) -> bool:
    return bool(MEANINGLESS_NAME.fullmatch(column_key(name)))
