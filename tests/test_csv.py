import csv
import io
from pathlib import Path

from helpers import error, record, run

from binarybandit_cli.cli.render.output import write_records


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_lists_become_columns_as_wide_as_the_longest():
    records = [
        {"means": None, "z": (), "priors": ((1, 2),), "control": (0, True), "name": "=x"},
        {"means": [0.5, None, 1], "z": (), "priors": ((3, 4), (5, 6)), "prior_c": (7, 8)},
    ]
    write_records(records, "csv", out := io.StringIO())
    assert out.getvalue().splitlines() == [
        "means_1,means_2,means_3,z,prior_1_a,prior_1_b,prior_2_a,prior_2_b,"
        "control_low,control_high,name,prior_c_a,prior_c_b",
        ",,,,1,2,,,0,TRUE,'=x,,",
        "0.5,,1,,3,4,5,6,,,,7,8",
    ]


def test_each_row_has_its_designs_priors(design60):
    run("solve --T 5 --prior-d 2 3 --out d.h5")
    found = rows(run("evaluate d.h5", design60, "--format csv"))
    assert [(x["prior_d_a"], x["prior_d_b"]) for x in found] == [("2.0", "3.0"), ("1.0", "1.0")]
    assert rows(run("info d.h5 --format csv"))[0]["prior_d_b"] == "3.0"


def test_a_study_reads_a_table_with_lists_in_its_cells():
    Path("s.toml").write_text('[sweep]\nT = 9\ndesign = "equal"\nlook = [3, 6]\nout = "."')
    Path("results.csv").write_text(
        "design,horizon,prior_c_a,prior_c_b,prior_d_a,prior_d_b,stopping,looks,efficacy,prob_stop\n"
        'equal,9,1.0,1.0,1.0,1.0,"look=3,6 efficacy=inf,2.0,2.0",3 6,NA 2.0 2.0,0.0 0.1\n'
    )
    flags = "--efficacy inf --efficacy 2 --efficacy"
    assert "would drop" in error("sweep s.toml", flags, 3)
    assert [record("sweep s.toml", flags, 2)["tasks_run"] for _ in range(2)] == [1, 0]
    (row,) = rows(Path("results.csv").read_text())
    assert (row["looks_2"], row["efficacy_1"], row["efficacy_3"]) == ("6", "", "2.0")
    assert not any(" " in cell for cell in row.values())


def test_a_solve_gives_its_priors_and_each_tied_arm_a_column():
    (two,) = rows(run("solve --T 3 --prior-arm 1 2 --prior-arm 3 4 --format csv"))
    assert [two[f"prior_{arm}_{x}"] for arm in "cd" for x in "ab"] == ["1.0", "2.0", "3.0", "4.0"]
    assert "best_1" not in two
    priors = "--prior-arm 1 2 --prior-arm 1 1 --prior-arm 1 1"
    (solved,) = rows(run("solve --T 3 --arms 3 --out d.h5 --format csv", priors))
    assert (solved["prior_1_b"], solved["prior_3_b"]) == ("2.0", "1.0")
    for (row,) in (
        [solved],
        *(rows(run(x, "--format csv")) for x in ("info d.h5", "lookup d.h5 0 0 0 0 0 0")),
    ):
        cells = [row[name] for name in ("arm", "best_1", "best_2", "best_3")]
        assert cells == ["2,3", "FALSE", "TRUE", "TRUE"]
