import subprocess

import pytest
from helpers import DATA, command, error, process, record, records, run

CLEAN = (DATA / "states.csv").read_text()
BARE = "".join(line.partition(",")[2] + "\n" for line in CLEAN.splitlines()[1:])
ANSWERS = "either\nC\nD\nD\nC\nC\nD\neither\n"


def each_cell(text, change, separator=","):
    return "".join(
        separator.join(map(change, line.split(","))) + "\n" for line in text.splitlines()
    )


SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip(),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "blanks": lambda text: each_cell(text, lambda cell: f"{cell:>9}", " "),
    "quoted": lambda text: each_cell(text, lambda cell: f'"{cell}"'),
    "padded": lambda text: each_cell(text, lambda cell: f" {cell} "),
    "upper case": str.upper,
    "empty rows": lambda text: "\n,,,\n" + text.replace("\n", "\n\n,,,\n \n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "decimals": lambda text: each_cell(text, lambda cell: cell + ".0" * cell.isdigit()),
    "decimal commas": lambda text: each_cell(text, lambda cell: cell + ",00" * cell.isdigit(), ";"),
    "tabs and commas": lambda text: each_cell(text, lambda x: x + ",0" * x.isdigit(), "\t"),
    "blanks, then tabs": lambda text: text.replace(",", " ", 3 + ("site" in text)).replace(
        ",", "\t"
    ),
    "savetxt": lambda text: each_cell(text, lambda x: f"{int(x):.18e}" if x.isdigit() else x, " "),
}


@pytest.mark.parametrize("text", [CLEAN, BARE], ids=["header", "bare"])
@pytest.mark.parametrize("way", SAVED)
def test_lists_as_people_save_them(design60, text, way):
    answers = run("lookup", design60, stdin=SAVED[way](text))
    assert answers.split() == ANSWERS.split() if way == "empty rows" else answers == ANSWERS


@pytest.mark.parametrize("separator", ",;\t")
def test_bare_answers_line_up_with_the_rows(design60, separator):
    rows = ",,,\n1,0,0,0\n\n,,,\n0,1,0,0\n".replace(",", separator)
    for header in "", "sC,fC,sD,fD\n".replace(",", separator):
        assert run("lookup", design60, stdin=header + rows) == "\nC\n\nD\n"
        assert [x["arm"] for x in records("lookup", design60, stdin=header + rows)] == ["C", "D"]


@pytest.mark.parametrize(
    "text",
    [
        "Week 12, 2026\n2026 results\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
        CLEAN.replace("north", '"north,\nby ""the"" sea"').replace("hill", "山"),
        CLEAN.replace("north", "Zürich").encode("cp1252"),
    ],
    ids=["title", "sep", "reordered", "multi-line cell", "cp1252"],
)
def test_headers_and_other_columns(design60, text):
    assert run("lookup", design60, stdin=text) == ANSWERS


@pytest.mark.parametrize(
    ("text", "answered", "message"),
    [
        ("1 0 0 0\n\n1 -2 0 0\n0 0 0 0\n", "C\n", "Line 3: fC is negative"),
        ("1 0 0 0\n1 2 0.5 0\n", "C\n", "Line 2: sD is fractional"),
        ("1,0,0,0\n1,,0,0\n", "C\n", "Line 2: the count fC is missing"),
        ("1 0 0 0\n1 0 0\n", "C\n", "Line 2: expected 4 values, and found 3"),
        ("1 0 0 0 0\n", "", "Line 1: expected 4 values, and found 5"),
        ("1 0 0 0\n30 30 0 0\n", "C\n", "Line 2: the trial is over"),
        ("1 0 x 0\n1 0 0 0\n", "", "Line 1: sD is not a count"),
        ("1.000 0 0 0\n", "", "could mean 1 or 1000"),
        ("1,5 0 0\n", "", "Line 1: expected 4"),
        ("A title\n1 0 0 0\n", "", "Line 1: expected 4 counts or a header"),
        ("Title\nsC,fC,sD,x\n1,0,0,0\n", "", "Line 2: the header has no column called fD"),
        ("sC,fC,sD,fD,sc\n1,0,0,0,2\n", "", "two columns called sC"),
        ("site,sC,fC,sD,fD\nward,7,1,0,0,0\n", "", "Line 2: expected 5 values, and found 6"),
        (
            'sC,fC,sD,fD,x\n1,0,0,0,a\n1,0,0,0,"b\n0,0,0,0,c\n',
            "C\n",
            "Line 3: the input ends inside",
        ),
        ('sC,fC,sD,fD,x\n1,0,0,0,"\n0,0,0,0,"\n', "", "Line 2: a quoted cell runs on"),
        ("id,sC,fC,sD,fD,site\n8,1,0,0,5\n", "", "Line 2: expected 6 values, and found 5"),
        ("1 0 0 0\n1\t\t0\t0\t5\n", "C\n", "Line 2: expected 4 values, and found 5"),
        ("1,2,NA,NA\nsC,fC,sD,fD\n", "", "Line 1: sD is not a count"),
        ("site,sC,fC,sD,fD\na,1,0,0,0\nTotal,1,0,0,0\n", "C\n", "Line 3: this row is a total"),
        ("a,b,1,0,0,0\nx,y,sC,fC,sD,fD\n", "", "Line 1: a state stands above"),
        ("1 0 0 0\n" * 9000 + "oops\n", "C\n" * 9000, "Line 9001"),
        ("1 0 0 0\n".encode("utf-16"), "", "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_stops_the_stream(design60, text, answered, message):
    code, out, err = process("lookup", design60, stdin=text)
    assert (code, out) == (2, answered)
    assert message in err


def test_empty_lists(design60):
    assert run("lookup", design60) == run("lookup", design60, stdin="sC,fC,sD,fD\n") == ""


def test_as_a_co_process(design60):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command("lookup", design60), text=True, bufsize=1, **pipes) as child:
        for question, answer in ("1 0 0 0", "C"), ("0,1,0,0", "D"), ("\n0\t0\t0\t0", "either"):
            print(question, file=child.stdin)
            assert child.stdout.readline() == answer + "\n"
        print("1 2 3", file=child.stdin)
        assert child.wait(60) == 2
        assert "Line 5" in child.stderr.read()


def test_a_closed_pipe_ends_it_silently(design60):
    line = f"yes 1 0 0 0 | {' '.join(command('lookup', design60))} | head -1"
    result = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("C\n", "")


def test_one_state(design60):
    assert run("lookup", design60, "12 3 4 9") == "C\n"
    expected = {"sC": 0, "fC": 1, "sD": 0, "fD": 0, "action": 2, "arm": "D", "prob_c": 0}
    assert record("lookup", design60, "0 1 0 0") == expected
    assert "trial is over" in error("lookup", design60, "60 0 0 0")
    assert "sC is negative" in error("lookup", design60, "-1 0 0 0")
    assert "4 counts" in error("lookup", design60, "1 0 0")
    assert "--fromat" in error("lookup", design60, "--fromat csv")


def test_a_randomised_design_gives_its_probability():
    run("solve --T 20 --randomize 0.9 --out r.h5")
    states = "1 0 0 0\n0 1 0 0\n0 0 0 0\n"
    assert run("lookup r.h5", stdin=states) == "C 0.9\nD 0.9\neither 0.5\n"
    assert [row["prob_c"] for row in records("lookup r.h5", stdin=states)] == [0.9, 0.1, 0.5]


@pytest.mark.parametrize("arguments", ["lookup {} 0 0 0 0", "info {} --verify"])
def test_reading_never_imports_numba(design60, arguments):
    code, _, imports = process(arguments.format(design60), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert code == 0
    assert "h5py" in imports
    assert "numba" not in imports
