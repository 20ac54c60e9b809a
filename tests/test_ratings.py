"""Class names that are points on a scale."""

import numpy as np
import pandas as pd
import pytest
import torch

from hf_noisysent import InputError, load_labelled_file
from hf_noisysent.data.ratings import rating_scale_of
from hf_noisysent.estimation.ratings import are_ordered


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("1,2,3", [1, 2, 3]),
        ("1-star,2_stars,3 Stars,4.5-star", [1, 2, 3, 4.5]),
        ("five stars,one star,Three Stars", [5, 1, 3]),
        ("★☆☆,★★☆,⭐️⭐️⭐️,4★", [1, 2, 3, 4]),
        ("1 - Poor,2 - Fair,3 - Good,4 - Very good,5 - Excellent", [1, 2, 3, 4, 5]),
        ("negative,neutral,positive,very negative,Very_Positive", [2, 3, 4, 1, 5]),
        ("agree,disagree,strongly agree,strongly disagree", [3, 2, 4, 1]),
        ("negative,neutral,positive", None),
        ("negative,neutral,positive,mixed", None),
        ("1 - Billing,2 - Delivery,3 - Returns,4 - Other", None),
        ("1,1 star,2,3", None),
        ("0,1", None),
    ],
)
def test_a_scale_is_read_as_people_write_it(names, expected):
    scale = rating_scale_of(names.split(","))
    assert (None if scale is None else scale.tolist()) == expected


def test_half_stars_are_classes_and_other_fractions_are_not():
    def classes(labels):
        rows = pd.DataFrame({"text": [f"text {row}" for row in range(10 * len(labels))], "label": 10 * labels})
        return load_labelled_file(rows).features["label"].names

    assert classes([5, 4.5, 1, 2.5]) == ["1", "2.5", "4.5", "5"]
    for labels in ([0, 0.5, 1], [1, 2, 4.5, 5], [1, 2.5, 4.5, 4.7], [1.5, 2.5, 80]):
        with pytest.raises(InputError, match="not a whole number"):
            classes(labels)


@pytest.mark.parametrize("strays", [1, 15])
def test_a_few_stray_ratings_leave_the_order_in_place(strays):
    random = np.random.default_rng(0)
    stars = random.integers(1, 6, 1000)
    scores = torch.tensor(stars[:, None] + random.normal(size=(1000, 6))).float()
    stars[np.flatnonzero(stars == 5)[:strays]] = 0
    assert are_ordered(torch.arange(6.0), scores, torch.eye(6)[stars])
    assert not are_ordered(torch.tensor([0.0, 3, 1, 5, 2, 4]), scores, torch.eye(6)[stars])
