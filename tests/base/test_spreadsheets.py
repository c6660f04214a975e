import pytest

from knocklib.base.spreadsheets import defused, find_header, plain_name


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\n=1", "\tx", "\rx", "＝1", "-1e3+cmd|x"])
def test_a_formula_gets_one_apostrophe(cell):
    assert defused(cell) == defused(defused(cell)) == "'" + cell


@pytest.mark.parametrize("cell", ["", "a=b", "+1", "-1", "-0.5", "-1,5", "-1e-05", "+5%", "-", "'=1"])
def test_numbers_and_plain_text_are_left(cell):
    assert defused(cell) == cell


def test_names_agree_whatever_their_case_and_spacing():
    assert len({plain_name(name) for name in ["StoreType", " store type", "STORE_TYPE", "storetype"]}) == 1
    assert plain_name("Promo2") != plain_name("Promo")


def test_the_header_is_the_first_row_with_the_most_expected_names():
    rows = [["Date"], [], ["Store", "Date", "x"], ["Store", "Date", "y"]]
    assert find_header(rows, {"Store", "Date"}.__contains__) == (2, 2)
    assert find_header(rows, {"Sales"}.__contains__).expected_names == 0
    assert find_header([], bool).expected_names == 0
