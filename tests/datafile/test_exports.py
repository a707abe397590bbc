"""Files as statistical programs and public archives write them."""

import contextlib
import random
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from snpexp import InputError
from snpexp.datafile import read_column

FILES = Path(__file__).parents[1] / "data/reading"

rng = np.random.default_rng(5)
X, Y = rng.normal([[170], [70]], 10, (2, 24)).round(1)
COUNTS = rng.integers(50, 90_000, 24)


def rows(template, start=0, stop=24):
    """A line for each of the values ``x``, ``y`` and ``n``, with labels of several kinds."""
    return "".join(
        template.format(
            x=X[i], y=Y[i], n=COUNTS[i], i=i + 1, year=1990 + i, month=i % 12 + 1, a=chr(65 + i)
        )
        + "\n"
        for i in range(start, stop)
    )


@pytest.mark.parametrize(
    ("name", "options", "n", "mean"),
    [
        ("r_names.tsv", {"column": "weight"}, 30, 69.3233),
        ("comment_header.txt", {"column": "4"}, 30, 170.5267),
        ("preamble_digit.dat", {"column": "1"}, 30, 170.5267),
        ("preamble_digit.dat", {"column": "y"}, 30, 170.5267),
        ("year_header.csv", {}, 30, 5736784.8),
        ("years_int.csv", {"column": "3"}, 30, 5736784.8),
        ("worldbank.csv", {"column": "2018"}, 30, 69.3233),
        ("worldbank.csv", {"column": "4"}, 30, 69.3233),
        ("sentinel.csv", {"missing": ["-99.99"]}, 148, 352.707),
        ("two_tables.csv", {"column": "Ret", "rows": "4-33"}, 30, 170.5267),
        ("two_tables.csv", {"column": "Ret", "rows": "3-33"}, 30, 170.5267),
        ("two_tables.csv", {"column": "Ret", "rows": "37-"}, 2, 4.15),
        ("repeat_header.txt", {"column": "Jan"}, 30, 170.0),
        ("missing_stars.csv", {}, 29, 170.2345),
        ("missing_dashes.csv", {}, 29, 170.2345),
        ("missing_colon.csv", {}, 29, 170.2345),
        ("flags.tsv", {}, 30, 170.5267),
        ("unicode.txt", {}, 30, 170.5267),
        ("plain.csv.gz", {}, 30, 170.5267),
        ("stata.dta", {}, 30, 170.5267),
    ],
)
def test_sample_files(name, options, n, mean):
    values = read_column(FILES / name, **options).values
    assert (values.size, values.mean()) == (n, pytest.approx(mean, rel=2e-6))


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("comment_header.txt", "average", r"not one name for each.*--column 4 \(188.4, 147.0"),
        ("two_tables.csv", "Ret", "line 35: 'Annual returns'.* --rows 4-33 .* --rows 37- "),
        ("sentinel.csv", None, "-99.99 occurs 2 times.* --missing -99.99"),
    ],
)
def test_sample_files_with_two_readings(name, column, message):
    with pytest.raises(InputError, match=message):
        read_column(FILES / name, column)


NIST = """NIST/ITL StRD
Dataset Name:  Gauge            (Gauge.dat)

File Format:   ASCII
               Starting Values   (lines 41 to 42)
               Data              (lines 61 to 84)

Reference:     Staff report 12, NIST (1978).

Data:          1 Response  (y = volume)
               1 Predictor
               24 Observations

  b1 =   500         250           2.3894212918E+02  2.7070075241E+00
  b2 =     0.0001      0.0005      5.5015643181E-04  7.2668688436E-06

Residual Sum of Squares:                    1.2455138894E-01
Degrees of Freedom:                                22

Data:   y               x
"""
GISS_END = """Year   Jan  Feb  Year

Divide by 100 to get changes in degrees Celsius (deg-C).
Multiply that result by 1.8(=9/5) to get changes in degrees Fahrenheit (deg-F).

Example      --      Table Value :      40
                        change :    0.40 deg-C  or  0.72 deg-F
"""
BANK = '\ufeff"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
LOG = ". list y x\n\n     +--------------+\n     |    y       x |\n     |--------------|\n"
LOG_END = "     +--------------+\n\n. log close\n closed on:   2 Jan 2024, 13:00:00\n"
GIVE_X = {
    "R, names": ('"y" "x"\n' + rows('"car {a}" {y} {x}'), "x"),
    "R, no quotes": ("x\ty\tkind\n" + rows("{i}\t{x}\t{y}\tsetosa"), "x"),
    "R, commas": ("x,y\n" + rows("p{i},{x},{y}"), "x"),
    "R, a year first": ("year x\n" + rows("{i} {year} {x}"), None),
    "R, some rows": ('"","x"\n' + rows('"{n}",{x}'), None),
    "R, printed": ("       x    y\n" + rows("{i:<2} {x:5} {y:4}"), "x"),
    "pandas, no names": (",0,1\n" + rows("{i},{y},{x}"), "1"),
    "pandas, no index": ("0,1,2\n" + rows("{y},{y},{x}"), "3"),
    "NumPy": ("# y x\n" + rows("{y:.18e} {x:.18e}"), "x"),
    "Fortran": (rows("{i:4} {x:.4E}").replace("E", "D"), None),
    "an unnamed last column": ("day,x,\n" + rows("{year}-01-01,{x},{y}"), "x"),
    "wide digits": (rows("{x}").replace("1", "１").replace(".", "．"), None),
    "a comma after each row": ("x,y\n" + rows("{x},{y},"), "x"),
    "NOAA buoy": ("#YY  MM WSPD GST\n#yr  mo m/s  m/s\n" + rows("2020 {month} {x} {y}"), "WSPD"),
    "NOAA CSV": ('# "Use freely, 1\n#\nyear,month,mean\n' + rows("2020,{month},{x}"), None),
    "NOAA at a glance": ("Ohio, July\nMissing: -99\nDate,Value\n" + rows("{year}07,{x}"), None),
    "NIST": (NIST + rows("   {x}E0   {y}E0"), "y"),
    "NIST by position": (NIST + rows("   {x}E0   {y}E0"), "1"),
    "NIST, one column": (NIST[:-20] + "\nData: Y\n-------\n" + rows("  {x}"), None),
    "a number in a title": ("Run 1\n" + rows("{x} {y}"), "1"),
    "a number in a comment": ("# 2 columns\n" + rows("{y} {x}"), "2"),
    "months as names": ("Year,1,2,3\n" + rows("{year},{y},{x},{y}"), "2"),
    "World Bank": (
        BANK + '"Country Name","Code","1960","2019","2020",\n"Aruba","A","","","",\n'
        + rows('"Korea, {a}","K{a}","","{x}","{y}",'),
        "4",
    ),
    "DataBank": (
        "Country Name,2019 [YR2019]\nAruba,..\n" + rows("L{a},{x}")
        + ",\n,\nData from database: Indicators,\nLast Updated: 12/16/2020,\n",
        None,
    ),
    "years in any order": ("who,2020,2010\n" + rows("{a},{x},{n}"), "2"),
    "years below a comment": ("# sales in each year\nfirm 2019 2020\n" + rows("{a} {x} {y}"), "2"),
    "a name like a fault": ("year,failed\n" + rows("{year},{x}"), None),
    "units beside times": ("time,x\nUTC,fathom\n" + rows("{year}-01-01T00:00:00Z,{x}"), "x"),
    "a note below a total": ("site,x\n" + rows("{a},{x}") + "\nTotal (all),9\nBy us,\n", None),
    "statistics below": ("site,x\n" + rows("{a},{x}") + "Avg,170\nStd. Dev.,10\n", None),
    "Eurostat's key": (
        "TIME,2019,\nGEO,,\n" + rows("{a},{x},p") + ",,\nSpecial value,,\n:,not available,\n", None
    ),
    "years below a name": ("who,size,size\n,2010,2020\n" + rows("{a},{n},{x}"), "3"),
    "Eurostat": (
        "unit,geo\\time\t2019 \t2018 \nNR,AL\t: c\t: \n" + rows("NR,{a}\t{x} bep\t{y} "), "2019"
    ),
    "Eurostat SDMX": ("geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n" + rows("{a},2019,{x},"), None),
    "flags in one column": ("x\n" + rows("{x} p", 0, 20) + rows("{x}", 20), None),
    "FRED": ("observation_date,GDP\n1989-01-01,.\n" + rows("{year}-01-01,{x}"), None),
    "FRED text": (
        "Title:   Rate, 10-Year\nRange:   1990-01-01 to 2013-01-01\n\nDATE        VALUE\n"
        + rows("{year}-01-01  {x}"),
        None,
    ),
    "GISS text": (
        "  Index in 0.01 degrees\n\nYear   Jan  Feb  Year\n" + rows("{year} {y} {x} {year}", 0, 9)
        + "\nYear   Jan  Feb  Year\n" + rows("{year} **** {x} {year}", 9) + GISS_END,
        "Feb",
    ),
    "GISS CSV": ("Land-Ocean: Means\nYear,Jan,D-N\n" + rows("{year},{x},***"), "Jan"),
    "Stata": ("id,x\n" + rows("{n},{x}") + "7,.a\n", None),
    "Stata's list": (LOG + rows("{i:3}. | {y}   {x} |") + LOG_END, "x"),
    "Stata's list, one column": ("     |     x |\n" + rows("{i:3}. | {x} |"), None),
    "Stata's list, clean": ("         y      x\n" + rows("{i:3}.  {y}  {x}"), "x"),
    "Stata's list, no numbers": ("  | y   x |\n" + rows("  | {y}   {x} |"), "x"),
    "quarters as names": ("geo,2019-Q1,2019-Q2\n" + rows("{a},{x},{y}"), "2019-Q1"),
    "a year with a point": ("country,2019.0\n" + rows("{a},{x}"), None),
    "a title above a year": ("Heights\nfirm,2019\n" + rows("{a},{x}"), None),
    "some labels like comments": ("tag,x\n" + rows("{a},{x}", 0, 9) + rows("#{a},{x}", 9), None),
    "words at the end": ("x name\n" + rows("{x} Ann", 0, 20) + rows("{x} Ann Lee", 20), "x"),
    "files joined": ("x\n" + rows("{x}", 0, 9) + "x\n" + rows("{x}", 9), None),
    "a name in the second table": ("a,y\n" + rows("{a},{y}") + "\na,x\n" + rows("{a},{x}"), "x"),
    "details just above": ("Station,12\nunit,cm\nsite,x\n" + rows("{a},{x}"), "x"),
    "a comment within": (rows("{i},{x}", 0, 9) + "# 10,5.5\n" + rows("{i},{x}", 9), None),
    "labels like comments": ("#,x\n" + rows("#{i},{x}"), None),
    "a source below": ("year,x\n" + rows("{year},{x}") + "Source: Office, 2024 edition\n", None),
    "a title and a unit": ("Heights\nheight\ninches\n" + rows("{x}"), None),
    "Excel's hint": ("sep=;\na;x\n" + rows("{a};{x}").replace(".", ","), None),
}  # fmt: skip


@pytest.mark.parametrize(("content", "column"), GIVE_X.values(), ids=GIVE_X)
def test_an_export_gives_its_values(read, content, column):
    assert_array_equal(read(content, column=column).values, X)


TWO_READINGS = {  # with the options for the reading that gives X
    "a name for some columns": ("year x\n" + rows("{year} {x} {y}"), "x", "--column 2"),
    "as many names by chance": (
        "#        x   in  cm\n" + rows("{year}  {x}  {y}"), "x", "--column 2"
    ),
    "R, saved again": ("y,x,\n" + rows("{a},{y},{x}"), "x", "--column 3"),
    "R, an empty column": ('"x","y"\n' + rows('"{a}",{x},'), "x", "--column 2"),
    "R, a tab after each row": ('"y"\t"x"\t\n' + rows('"{a}"\t{y}\t{x}\t'), "x", "--column 3"),
    "a name in the first table": (
        "a,x\n" + rows("{a},{x}") + "\na,y\n" + rows("{a},{y}"), "x", "--rows 2-25"
    ),
    "details above": ("Gauge,12\nAltitude,350\n\nsite,x\n" + rows("{a},{x}"), None, "--rows 5-"),
    "two groups under years": (
        "country,2019,2020\n" + rows("{a},{y},{x}") + "\nWomen,2019,2020\n" + rows("{a},{x},{y}"),
        "2020",
        "--rows 2-25",
    ),
    "a year above years": (
        "Edition,12\n\ncountry,2019\n" + rows("{a},{x}"), None, "--rows 4-"
    ),
    "a smaller table above": (
        "a x\n" + rows("{a} {x}") + "\nAll\nb c x\n" + rows("{a} {y} {y}") * 2, "x", "--rows 2-25"
    ),
    "a margin": (",site,x\n,Total,4080\n" + rows(",{a},{x}"), None, "--rows 3-"),
    "a number in a note": ("site,x\n" + rows("{a},{x}") + "\nUpdated,2024\n", None, "--rows 2-25"),
    "a word for a missing value": ("x\n" + rows("{x}") + "lost\n", None, "--missing lost"),
    "a name with a space": ("mean y x\n" + rows("{y} {x}"), "x", "--column 2"),
    "a name with a comma": ("y, cm,x,n\n" + rows("{y},{x},{n}"), "x", "--column 2"),
    "tables with titles": (
        "Men\na,x\n" + rows("{a},{y}") + "\nWomen,\na,x\n" + rows("{a},{x}"), None, "--rows 30-"
    ),
    "tables of two years": (
        "country,2019\n" + rows("{a},{x}") + "\ncountry,2020\n" + rows("{a},{y}"),
        None,
        "--rows 2-25",
    ),
    "tables under one header": (
        ",x\n" + rows("{year}01,{x}") + "\n,x\n" + rows("{year},{y}"), None, "--rows 2-25"
    ),
    "a label like no other": ("year,x\n" + rows("{year},{x}") + "All,171\n", None, "--rows 2-25"),
    "no label": ("site,x\n" + rows("{a},{x}") + ",4080\n", None, "--rows 2-25"),
    "a total first": ("year,x\nTotal,4080\n" + rows("{year},{x}"), None, "--rows 3-"),
    "a code": (rows("{x}") + "-99.99\n-99.990\n", None, "--missing -99.99"),
    "a code, once": (rows("{x}") + "9999\n", None, "--missing 9999"),
    "an unusual code": (rows("{x}") + "-1234\n-1234\n", None, "--missing -1234"),
    "a total above": ("site,x\nTotal,4080\n" + rows("{a},{x}"), None, "--rows 3-"),
    "numbers as names": ("plot,400,450\n" + rows("{a},{x},{y}"), "2", "--rows 2-"),
    "a flag without a name": ("who,x,y\n" + rows("{a},{x},{y},ok"), "x", "--column 2"),
    "a fill value": (rows("{x}") + "1e20\n" * 30, None, "--missing 1e+20"),
}  # fmt: skip


@pytest.mark.parametrize(("content", "column", "cure"), TWO_READINGS.values(), ids=TWO_READINGS)
def test_the_option_in_the_message_settles_two_readings(read, content, column, cure):
    with pytest.raises(InputError, match=re.escape(cure)):
        read(content, column=column)
    option, value = cure.removeprefix("--").split()
    options = {"column": column, option: [value] if option == "missing" else value}
    assert_array_equal(read(content, **options).values, X)


def test_a_first_number_that_may_be_a_year(read):
    content = "firm,2019\n" + rows("{a},{n}")
    with pytest.raises(InputError, match="--rows 2- if it is the name, or --rows 1- if"):
        read(content)
    assert_array_equal(read(content, rows="2-").values, COUNTS)
    assert_array_equal(read(content, rows="1-").values, [2019, *COUNTS])
    assert_array_equal(read("firm,n\nZ,2019\n" + rows("{a},{n}")).values, [2019, *COUNTS])
    assert_array_equal(read("2019\n" + rows("{n}")).values, [2019, *COUNTS])
    assert_array_equal(read("1989,7\n" + rows("{year},{n}"), column="2").values, [7, *COUNTS])


def test_codes_for_missing_values(read):
    content = rows("{x}") + "-99.99\n-999\n-999\nMM\n"
    assert_array_equal(read(content, missing=["-99.99", "-999", "MM"]).values, X)
    with pytest.raises(InputError, match="-999 occurs 2 times"):
        read(content, missing=["-99.99", "MM"])
    assert read(content, missing=["MM", "none"]).values[-3:].tolist() == [-99.99, -999, -999]
    values, notes = read("Heights\n\n" + content, missing=["-99.99", "-999", "mm"])
    assert_array_equal(values, X)
    assert notes[-1] == "Left out 4 missing values, the first on line 27."
    assert read(rows("{n}") + "999\n999\n").values.size == 26
    assert read(rows("{x}") + "0\n0\n3000\n").values.size == 27


@pytest.mark.parametrize(
    ("label", "last", "kept"),
    [
        ("N{a}", "SD,5\n", 1),
        ("N{a}", "SD,5\nSE,6\n", 2),
        ("N{a}", "SD,5\nTotal,99\n", 1),
        ("N{a}", "Mean,5\nSD,1\n", 0),
        ("plot {i}", "SD,5\n", 0),
        ("{a}nn", "Max,5\n", 1),
        ("{a}nn", "Min,5\nMax,99\n", 0),
        ("Good", "Average,5\nPoor,6\nAverage,7\n", 3),
    ],
)
def test_a_last_label_is_a_summary_only_if_it_stands_out(read, label, last, kept):
    assert read("who,x\n" + rows(label + ",{x}") + last).values.size == X.size + kept


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("failed\n" + rows("{x}"), None, "line 1: 'failed' is not a number"),
        ("failed\n\n" + rows("{x}\n"), None, "line 1: 'failed' is not a number"),
        ("Yield\nfailed\n" + rows("{x}"), None, "line 2: 'failed'"),
        ("yield\ncontaminated\n" + rows("{x}"), None, "line 2: 'contaminated'"),
        ("run,x\nZ,failed\n" + rows("{a},{x}"), None, "line 2: 'failed'"),
        ("run,x\nZ,spilled\n" + rows("{a},{x}"), None, "line 2: 'spilled'"),
        ("about 1.5\n" + rows("{x}"), None, "line 1: 'about 1.5'"),
        ("run,x\n" + rows("{a},{x}") + "Z,spilled\n", None, "line 26: 'spilled'"),
        ("x\n" + rows("{x}") + "\n<0.5\n", None, "line 27: '<0.5'"),
        ("x\n" + rows("{x}") + "#DIV/0!\n", None, "line 26: '#DIV/0!'"),
        ("run x\n" + rows("{a} {x}") + "Z 12 kg\n", None, "line 26: 'Z 12 kg' does not have 2"),
        (rows("{a} {x}", 0, 9) + rows("New {a} {x}", 9), None, "line 1: 'A 162.0' does not have 3"),
        (LOG + rows("{i:3}. | {y}   {x} |"), None, r'2 \("y"\), 3 \("x"\) could each be'),
        (rows("{i:3}. | {y}   {x} | a"), None, "no column of numbers but dates and labels"),
        ("run x y\nY 5.5\n" + rows("{a} {x} {y}"), "x", "line 2: 'Y 5.5' does not have 3"),
        ("run x y\n" + rows("{a} {x} {y}") + "Z 5.5\n", "x", "line 26: 'Z 5.5' does not have 3"),
        ("run x\n" + rows("{a} {x}") + "Route 66 5.5\n", "x", "line 26: .* not have 2 fields"),
        ("1990 2013\n" + rows("{year} {x} {y}"), "2", "line 1: '1990 2013' does not have"),
        ("who,y,x\n" + rows("{a},{y},{x}") + "Lee, J,5,6\n", "x", "line 26: .* not have 3 fields"),
        ("who,x\n" + rows("{a},{x}").replace(".", ","), "x", "not one name for each column"),
        ("a\tx\ty\n" + rows("{a}\t1.{i:03}\t{i},5"), "x", "a decimal mark or a thousands"),
    ],
    ids=lambda value: None if value is None else value[:12],
)
def test_a_faulty_line_is_named(read, content, column, message):
    with pytest.raises(InputError, match=message):
        read(content, column=column)


def test_rows(read):
    content = "Title\n\nyear,x\n" + rows("{year},{x}") + "Total,99\n"
    assert_array_equal(read(content, rows="6-9").values, X[2:6])
    assert_array_equal(read(content, column="x", rows="6-").values, X[2:])
    assert read(content, rows="1-999").values[-1] == 99
    for bad in ("0-5", "9-4", "all"):
        with pytest.raises(InputError, match="--rows takes a first and a last line"):
            read(content, rows=bad)
    with pytest.raises(InputError, match="found no"):
        read(content, rows="90-99")


def test_any_jumble_gives_numbers_or_a_message(read):
    pieces = [
        "1.5", "2", "0", "2019", "-99", "3,5", "x", "Total", "SD", "country", "NA", "", '"', "#",
        "2020-01-01", "-----", "5 p", "1e999", "é", "\0",
    ]  # fmt: skip
    choices = {
        "column": [None, "x", "2"],
        "rows": [None, None, "2-", "3-4"],
        "decimal": [None, ","],
    }
    pick = random.Random(0)
    for _ in range(400):
        separator, width = pick.choice(", ;\t"), pick.randint(1, 3)
        lines = [[f"{10 + i}.25" for _ in range(width)] for i in range(pick.randint(0, 6))]
        for _ in range(pick.randint(0, 4)):
            lines.insert(pick.randint(0, len(lines)), pick.choices(pieces, k=pick.randint(0, 4)))
        options = {name: pick.choice(values) for name, values in choices.items()}
        with contextlib.suppress(InputError):
            values = read("\n".join(map(separator.join, lines)), **options).values
            assert len(values) <= len(lines)
            assert not np.isnan(values).any()
