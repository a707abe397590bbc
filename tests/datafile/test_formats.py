"""Files that are not plain UTF-8 text, and the limits on size."""

import bz2
import gzip
import io
import lzma
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from snpexp import InputError
from snpexp.datafile import formats, read_column

VALUES = np.array([1234.5, -0.062, 17.25, 3.0, 0.1 + 0.2, -2500.75, 8.05, 41.0])
DATES = pd.date_range("2024-01-28", periods=VALUES.size)
TABLE = pd.DataFrame({"site": list("abcdefgh"), "year": range(2001, 2009), "x": VALUES})
CSV = TABLE.to_csv(index=False).encode()


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def zipped(content, names=("a.csv",)):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, content)

    return written(write)


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_limited_by_their_unpacked_size(read, monkeypatch, suffix):
    pack, name = PACKERS[suffix], f"data.csv.{suffix}"
    assert_array_equal(read(pack(CSV), name).values, VALUES)
    with pytest.raises(InputError, match="cannot read it"):
        read(pack(CSV)[:-30], name)
    monkeypatch.setattr(formats, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="over 1 MB"):
        read(pack(b"1.5\n" * 300_000), name)


def test_an_archive_of_several_files_is_refused(read):
    with pytest.raises(InputError, match=r"a\.csv.*b\.csv"):
        read(zipped(CSV, ["a.csv", "b.csv"]), "data.zip")


def test_encodings(read):
    text = "Ort;Höhe;n\na;1\u00a0234,5;7\nb;17,25;3\n"
    for unicode in ("utf-8", "utf-16-le", "utf-16-be"):
        marked = f"\ufeff{text}".encode(unicode)
        assert read(marked, column="Höhe").values.tolist() == [1234.5, 17.25]
    for unusual in ("utf-16-be", "utf-32"):
        with pytest.raises(InputError, match="--encoding"):
            read(text.encode(unusual), column="2")
        values, _ = read(text.encode(unusual), column="2", encoding=unusual)
        assert values.tolist() == [1234.5, 17.25]
    windows = text.encode("cp1252")
    assert read(windows, column="Höhe", encoding="cp1252").values.tolist() == [1234.5, 17.25]
    for column in ("2", "Höhe"):
        with pytest.raises(InputError, match="--encoding cp1252"):
            read(windows, column=column)
    with pytest.raises(InputError, match="unknown encoding: klingon"):
        read(windows, encoding="klingon")


@pytest.mark.parametrize("version", [114, 118])
def test_stata(read, version):
    table = TABLE.assign(x=[*VALUES[:-1], np.nan])
    content = written(lambda file: table.to_stata(file, version=version))
    values, notes = read(content)
    assert_array_equal(values, VALUES[:-1])
    assert notes == ['Read column 4 ("x").', "Left out 1 missing value, on row 8."]
    assert_array_equal(read(content, column="x", rows="2-4").values, VALUES[1:4])


def test_parquet(read):
    table = TABLE.assign(day=DATES).set_axis([9, 4, 7, 1, 12, 30, 2, 5])
    assert_array_equal(read(written(table.to_parquet)).values, VALUES)
    with pytest.raises(InputError, match=r'column 1 \("site"\) does not hold numbers'):
        read(written(table.to_parquet), column="site")
    prices = pd.DataFrame({"price": [Decimal("1.25"), None], "n": pd.array([None, 7], "Int64")})
    assert read(written(prices.to_parquet), column="price").values.tolist() == [1.25]
    assert read(written(prices.to_parquet), column="n").values.tolist() == [7]


def test_an_old_workbook():
    values, notes = read_column(Path(__file__).parents[1] / "data/reading/fred.xls")
    assert values.tolist() == [1.234, 5.5, -0.25, 8]
    assert notes == ['Read column 2 ("RATE").', "Left out 1 missing value, on line 7."]


def test_a_number_in_a_workbook_keeps_its_point(read):
    content = written(pd.Series([1.234, 5.678, 2], name="x").to_excel)
    assert read(content, decimal=".").values.tolist() == [1.234, 5.678, 2]
    assert read(content, decimal=",").values.tolist() == [1.234, 5.678, 2]


def test_small_files_that_unpack_to_huge_tables_are_refused(read, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1.5
    with pytest.raises(InputError, match="over 50,000,000 cells"):
        read(written(book.save))
    monkeypatch.setattr(formats, "MAX_LINES", 7)
    for content in (written(TABLE.to_parquet), CSV):
        with pytest.raises(InputError, match="over 7 lines"):
            read(content)
    content = written(TABLE.to_excel)
    monkeypatch.setattr(formats, "MAX_BYTES", len(content))
    with pytest.raises(InputError, match="MB"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04 and no more", "workbook"),
        (b"\xd0\xcf\x11\xe0 and no more", "workbook"),
        (b"PAR1\0 and no more", "Parquet"),
        (b"<stata_dta> and no more", "Stata"),
        (gzip.compress(CSV), "this is not UTF-8 text"),
    ],
)
def test_a_damaged_file_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_workbooks(read):
    def workbook(*sheets):
        content = io.BytesIO()
        with pd.ExcelWriter(content) as writer:
            pd.DataFrame({"Notes": ["none yet"]}).to_excel(
                writer, sheet_name="read me", index=False
            )
            for name in sheets:
                table = pd.DataFrame({"day": DATES, "x": VALUES.round(4)})
                table.to_excel(writer, sheet_name=name, startrow=2, index=False)
        return content.getvalue()

    assert_array_equal(read(workbook("a")).values, VALUES.round(4))
    assert_array_equal(read(workbook("a", "b"), sheet="b").values, VALUES.round(4))
    with pytest.raises(InputError, match="sheets a, b hold numbers"):
        read(workbook("a", "b"))


def test_arrays(read):
    def saved(array):
        np.save(content := io.BytesIO(), array)
        return content.getvalue()

    assert_array_equal(read(saved(np.append(VALUES, np.nan)[None])).values, VALUES)
    assert_array_equal(read(saved(np.c_[VALUES * 2, VALUES]), column="2").values, VALUES)
    with pytest.raises(InputError, match="Object arrays"):
        read(saved(np.array([{}, 1], dtype=object)))
