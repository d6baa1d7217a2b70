from pathlib import Path

import pytest
from helpers import error, record, records


def horizons(*words):
    return [row["horizon"] for row in records("evaluate --design equal", *words)]


def test_a_range_has_both_ends_and_mixes_with_numbers():
    assert horizons("--T 30 --T 4:12:4 --T 7:9 --T 20:25:3") == [30, 4, 8, 12, 7, 9, 20, 23]


def test_ranges_in_a_config_and_a_study():
    Path("c.toml").write_text('[evaluate]\nT = [3, "5:7:2"]\n[sweep]\nT = "4:8:2"\n')
    assert horizons("--config c.toml") == [3, 5, 7]
    assert record("sweep c.toml --design equal --out out")["finished"] == 3
    Path("c.toml").write_text("[evaluate]\nT = 2.5")
    assert "or a range" in error("evaluate --config c.toml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate --T 9:5", "must rise"),
        ("evaluate --T 5:9:0", "must rise"),
        ("evaluate --T 100:100:1000", "Did you mean 100:1000:100?"),
        ("evaluate --T 5:9:1.5", "FIRST:LAST:STEP"),
        ("evaluate --T 5:", "FIRST:LAST:STEP"),
        ("bench --T 1:999999999999", "the limit is 1,000"),
        ("solve --T 5:9", "takes one horizon"),
    ],
)
def test_a_bad_range(arguments, cause):
    assert cause in error(arguments)
