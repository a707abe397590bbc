"""Text as people type it, and as spreadsheets save it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from snpexp import InputError

VALUES = np.array([1234.5, -0.062, 17.25, 3.0, 0.1 + 0.2, -2500.75, 8.05, 41.0])
DATES = pd.date_range("2024-01-28", periods=VALUES.size)


def lines(template, head="", comma=False):
    cells = [str(value).replace(".", "," if comma else ".") for value in VALUES]
    rows = (template.format(x=x, day=DATES[i], i=i + 1) for i, x in enumerate(cells))
    return head + "\n".join(rows) + "\n"


SAVED = {
    "plain": lines("{x}"),
    "header": lines("{x}", "PM2.5\n"),
    "bom and crlf": "\ufeff" + lines("{x}").replace("\n", "\r\n"),
    "cr": lines("{x}").replace("\n", "\r"),
    "empty rows": "\n" + lines("{x}\n  \n"),
    "typographic minus": lines("{x}").replace("-", "−"),
    "comment": lines("  {x}", "# made in 2024, version 1.5\n# height\n"),
    "decimal commas alone": lines("{x}", comma=True),
    "decimal commas below a name": lines("{x}", "length, cm\n", comma=True),
    "csv": lines("{day:%Y-%m-%d},{x}", "date,value\n"),
    "csv without header": lines("{day},{x}"),
    "spaces after commas": lines("{i}, {x}"),
    "quoted": lines('"Smith, J.","{x}"', '"name","value"\n'),
    "quoted decimal commas": lines('{day:%d.%m.%Y},"{x}"', "Datum,Wert\n", comma=True),
    "tsv": lines("{x}\t{day:%d %b %Y}\t", "value\tday\t\n"),
    "semicolons": lines("{day:%d.%m.%Y};{x}", "Messung 3, März;\n;\nDatum;Wert\n", comma=True),
    "thousands": lines("a;{x}", "site;value\n", comma=True).replace("1234", "1.234"),
    "white space": lines("{day:%Y-%m-%d}   {x}", "Table 1\nday value\n", comma=True),
    "details above": lines("{day:%m/%d/%Y},{x}", "Source,ECB\nRows,8\n\ndate,value\n,cm\n"),
    "total below": lines("{day:%Y/%m/%d},{x}", "date,value\n") + "Total,99\n,\n",
    "dates as numbers": lines("{day:%Y%m%d},{x}", "Date,value\n"),
    "R write.csv": lines('"{i}",{x}', '"","x"\n'),
    "R write.table": lines('"{i}" {x}', '"x"\n'),
    "pandas": pd.Series(VALUES).to_csv(),
    "many comments": "# a note, 1.5\n" * 300 + lines("{x}"),
    "compact dates": lines("{day:%Y%m%d},{x}"),
    "a year for a name": lines("{day},{x}", "day,2024\n"),
    "latin-1": lines("Zürich;{x}", "Ort;Höhe\n").encode("latin-1"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_values(read, content):
    assert_array_equal(read(content).values, VALUES)


def test_a_column_by_name_or_position(read):
    table = lines("{i},{x},7.5", "id, Height ,other\n")
    for column in ("Height", "height", "2"):
        assert_array_equal(read(table, column=column).values, VALUES)
    assert_array_equal(read(lines('"{i}" {x} 7.5', '"a" "b"\n'), column="a").values, VALUES)
    with pytest.raises(InputError, match='Did you mean "other"'):
        read(table, column="otter")


def test_missing_values_are_counted(read):
    values, notes = read("day,x\n2024-01-01,\n2024-01-02,1.5\n2024-01-03,NA\n,\n2024-01-04,2\n")
    assert values.tolist() == [1.5, 2]
    assert notes == ['Read column 2 ("x").', "Left out 2 missing values, the first on line 2."]
    assert "1 missing value" in read("name,x\nAnn,NA\nBob,1.5\nCy,7\n").notes[-1]
    assert read('x\n1\n""\n2\n').notes[-1] == "Left out 1 missing value, on line 3."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\n1.5\n\n2.5\noops\n3.5\n", "line 5: 'oops' is not a number"),
        ("x\nabout 1.5\n2.5\n3.5\n", "line 2: 'about 1.5'"),
        ("<0.5\n2.5\n3.5\n", "line 1: '<0.5'"),
        ("day,x\n2024-01-01,oops\n2024-01-02,1\n2024-01-03,2\n", "line 2: 'oops'"),
        ("1\n2\ninf\n", "line 3: 'inf'"),
        ("1.5\n2.5\n3.5\n4,5\n5.5\n6.5\n", "line 4: '4,5'"),
        ("a,b\n1.5,2\n3.5,7\n", r'columns 1 \("a"\), 2 \("b"\) could each be the data'),
        ("12,5\n13,25\n17,1\n", "one number or two columns"),
        ("speed\n9,172\n10,406\n", "a decimal mark or a thousands mark"),
        ("a;x\nb;9.172\nc;10.406\n", "a decimal mark or a thousands mark"),
        ("x,y\n" + "a,1.5\n" * 300 + "a,1,234.5\n", "line 302"),
        ("", "no data"),
        ("name\nAnn\nBob\n", "no column of numbers"),
        ('x\n1.5\n"2.5\n3.5\n', "line 3 opens a quote"),
        ('"a\nb",x\nc,1.5\nd,oops\ne,2\n', "line 4: 'oops'"),
    ],
)
def test_a_doubtful_file_gets_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_settle_two_readings(read):
    assert read(lines("{i},75")).values.tolist() == [75] * 8
    assert read("12,5\n13,25\n", decimal=",").values.tolist() == [12.5, 13.25]
    assert read("12,5\n13,25\n", column="2").values.tolist() == [5, 25]
    assert read("speed\n9,172\n10,406\n", decimal=".").values.tolist() == [9172, 10406]
    assert read("a;x\nb;9,172\nc;10,406\n").values.tolist() == [9.172, 10.406]


HEIGHTS = "1 171.5\n3 168.9\n2 175.1\n1 180.2\n"


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("group height\n" + HEIGHTS, {"column": "height"}, [171.5, 168.9, 175.1, 180.2]),
        (HEIGHTS, {"decimal": "."}, [1171.5, 3168.9, 2175.1, 1180.2]),
        (HEIGHTS.replace(" ", "\u00a0"), {}, [1171.5, 3168.9, 2175.1, 1180.2]),
        ("speed\n" + HEIGHTS, {}, [1171.5, 3168.9, 2175.1, 1180.2]),
        (lines("a,{x}", "site,value\n") + "Mean,5\nSD,1\nn,8\n", {}, VALUES),
        (lines("Max,{x}", "name,value\n"), {}, VALUES),
        (lines("{x}", "0\n"), {"column": "0"}, VALUES),
        (lines("{x}", "0\n"), {"column": "1"}, [0, *VALUES]),
        ("country,2020\na,5.5\nb,7\nc,6.25\n", {}, [5.5, 7, 6.25]),
        (lines("a,1.5,{x}", "country,2019,2020\n"), {"column": "2020"}, VALUES),
    ],
)
def test_rows_and_columns_that_look_like_something_else(read, content, options, expected):
    assert_array_equal(read(content, **options).values, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("group height\n" + HEIGHTS, "one number or two columns"),
        (lines("195{i},{x}%", "year,growth\n"), "line 2: '1234.5%' is not a number"),
        (lines("{i},<LOD", "id,lead\n"), "line 2: '<LOD'"),
        (lines("{x}", "0\n"), "the name of a column or a value"),
        (lines("{x}", "lead\nND\n"), "line 2: 'ND'"),
        (lines("{x}", "mass\n12 kg\n"), "line 2: '12 kg'"),
        (lines("{day},{x},{i}7", "Date,Index,Volume\n"), "could each be the data"),
    ],
)
def test_a_doubtful_file_is_never_misread(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
