import csv
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder

import gunjip

TEXT = """age,income,city,member,visits
23,1200.5,Oslo,True,3
35,,Lima,False,NA
51,5100,,False,8
44,3900,Oslo,,1
29,2100,$x^2$,True,4
62,4800,Lima,False,9
"""
READERS = {
    "pandas": lambda: pd.read_csv(io.StringIO(TEXT)),
    "pandas_nullable": lambda: pd.read_csv(io.StringIO(TEXT), dtype_backend="numpy_nullable"),
    "pandas_arrow": lambda: pd.read_csv(io.StringIO(TEXT), dtype_backend="pyarrow"),
    "pandas_text": lambda: pd.read_csv(io.StringIO(TEXT), dtype=str),
    "pandas_objects": lambda: pd.read_csv(io.StringIO(TEXT)).astype(object),
    "pandas_category": lambda: pd.read_csv(io.StringIO(TEXT), dtype={"city": "category"}),
    "polars": lambda: pl.read_csv(io.StringIO(TEXT)),
    "polars_text": lambda: pl.read_csv(io.StringIO(TEXT), infer_schema=False),
    "arrow": lambda: pyarrow.csv.read_csv(io.BytesIO(TEXT.encode())),
    "rows": lambda: list(csv.reader(io.StringIO(TEXT)))[1:],
    "text_array": lambda: np.array(list(csv.reader(io.StringIO(TEXT)))[1:]),
    "object_array": lambda: pd.read_csv(io.StringIO(TEXT)).to_numpy(),
    "records": lambda: pd.read_csv(io.StringIO(TEXT)).to_records(index=False),
}
LABELS = [0, 0, 1, 1, 0, 1]


def standardised(values):
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))


@pytest.mark.parametrize("reader", READERS)
def test_every_reading_of_one_file_gives_one_result(reader):
    clean, held = READERS["pandas"](), READERS[reader]()
    expected = np.column_stack(
        [
            standardised(clean.age),
            standardised(clean.income),
            OneHotEncoder(sparse_output=False).fit_transform(clean[["city"]].astype(object)),
            np.array([0.6, -0.4, -0.4, 0, 0.6, -0.4]) * np.sqrt(2),
            standardised(clean.visits),
        ]
    )
    encoder = pickle.loads(pickle.dumps(gunjip.TableEncoder().fit(held)))
    assert_allclose(encoder.transform(held), expected, atol=1e-12)
    assert_allclose(encoder.transform(held[1:2]), expected[1:2], atol=1e-12)
    found, wanted = (gunjip.profile_clusters(table, LABELS).table for table in (held, clean))
    assert_allclose(found["effect"], wanted["effect"])


def test_a_fit_on_one_library_transforms_another():
    encoder = gunjip.TableEncoder(kinds={"visits": "nominal"}).fit(READERS["pandas"]().dropna())
    assert encoder.get_feature_names_out()[2:].tolist() == [
        *("city=$x^2$", "city=Lima", "city=Oslo", "member", "visits=3", "visits=4", "visits=9")
    ]
    assert_array_equal(*(encoder.transform(READERS[name]()) for name in ("pandas", "polars")))


def test_rare_and_unseen_categories_share_a_column():
    shops = ["a"] * 5 + ["b"] * 3 + ["c"] * 3 + ["d", "e"]
    table = pd.DataFrame({"shop": shops, "id": [f"id{i}" for i in range(13)]})
    encoder = gunjip.TableEncoder(max_categories=2).set_output(transform="pandas").fit(table)
    found = encoder.transform(pd.DataFrame({"shop": ["b", "c", "z", None], "id": "id1"}))
    assert list(found) == ["shop=a", "shop=b", "shop other", "id other"]
    assert found.to_numpy().tolist() == [[0, 1, 0, 1]] + [[0, 0, 1, 1]] * 3


def test_ranks_dates_and_durations_are_scaled_as_numbers():
    days, sizes = np.array([0, 1, 5, np.nan, 30]), ["S", "L", "M", None, "S"]
    table = pd.DataFrame(
        {
            "size": pd.Categorical(sizes, ["S", "M", "L"], ordered=True),
            "when": pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(days, "D"),
            "took": pd.to_timedelta(days, "h"),
        }
    )
    ranks = np.array([0, 2, 1, np.nan, 0])
    expected = np.column_stack([standardised(v) for v in (ranks, days, days)])
    polars = pl.from_pandas(table).with_columns(size=pl.Series(sizes, dtype=pl.Enum(list("SML"))))
    for held, kinds in [
        (table, None),
        (polars, None),
        (polars.cast({"when": pl.Date}), None),
        (table.assign(when=table.when.dt.date), None),
        (table.assign(when=table.when.dt.strftime("%Y-%m-%d")), None),
        (table.assign(size=sizes), {"size": ["S", "M", "L"]}),
    ]:
        assert_allclose(gunjip.TableEncoder(kinds=kinds).fit_transform(held), expected, atol=1e-9)
    text = repr(gunjip.profile_clusters(table, [0, 0, 0, 1, 1]))
    assert text.splitlines()[1].split() == ["when", "2024-03-03", "2024-03-10"]
    assert "2:00:00" in text


def test_codes_stay_categories():
    table = pd.DataFrame({"zip": ["02139", "10115"], "store": ["7", "12"], "spent": [1.0, 2.0]})
    encoder = gunjip.TableEncoder().fit(table)
    assert encoder.kinds_.tolist() == ["nominal", "nominal", "numeric"]
    assert encoder.categories_[1].tolist() == ["7", "12"]


def test_empty_and_constant_columns_give_zeros():
    table = pd.DataFrame(
        {"none": [None] * 4, "nan": np.nan, "same": 0.1, "x": [1e-200, 0, 0, 3e-200]}
    )
    found = gunjip.TableEncoder().fit_transform(table)
    assert not found[:, :3].any()
    assert_allclose(found[:, 3], standardised(np.array([1.0, 0, 0, 3])), atol=1e-12)
    assert "like the whole table" in repr(gunjip.profile_clusters(table.iloc[:, :3], [0, 0, 1, 1]))


def test_ambiguous_or_bad_cells_are_named():
    prices = [str(price) for price in range(30)]
    prices[7] = "12,5"
    with pytest.raises(ValueError, match=r"'12,5' at row 7, column 0 \('price'\), among numbers"):
        gunjip.TableEncoder().fit(pl.DataFrame({"price": prices}))
    encoder = gunjip.TableEncoder().fit([[1.0], [2.0]])
    with pytest.raises(ValueError, match="'many' at row 1, column 0, a numeric column"):
        encoder.transform([[1], ["many"]])
    with pytest.raises(ValueError, match="infinity at row 0"):
        encoder.transform([[np.inf]])
    for kinds, cause in [
        ({"x": "nominal"}, "lacks"),
        ({0: "text"}, "must be"),
        ({0: [1]}, "no '2'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            gunjip.TableEncoder(kinds=kinds).fit([[1.0], [2.0]])


def test_profiles_are_in_the_tables_own_units():
    table = gunjip.load_penguins(as_frame=True, dropna=False).frame
    labels = table.pop("species")
    profile = gunjip.profile_clusters(table, labels, top=3)
    assert (
        dict(zip(profile.clusters, profile.sizes, strict=True)) == labels.value_counts().to_dict()
    )
    rows = pd.DataFrame(profile.table)
    assert len(rows) == 3 * table.shape[1]
    for row in rows.itertuples():
        column = table[row.column]
        if row.level:
            column = column.isna() if row.level == "missing" else column == row.level
        else:
            assert row.effect == pytest.approx((row.value - row.overall) / column.std(ddof=0))
        assert row.value == pytest.approx(column[labels == row.cluster].mean())
        assert row.overall == pytest.approx(column.mean())
    assert rows.groupby("cluster").effect.apply(lambda e: e.abs().is_monotonic_decreasing).all()
    gentoo = repr(profile).split("\n\n")[2].splitlines()
    assert gentoo[0].startswith("Cluster Gentoo: 124 rows (36%)")
    assert gentoo[1].split() == ["island", "=", "Biscoe", "100%", "49%"]
    assert gentoo[2].split() == ["flipper_length_mm", "217", "201"]
    assert len(gentoo) == 4


def test_noise_and_gaps_are_described():
    text = repr(gunjip.profile_clusters([[1.0], [2.0], [np.nan], [np.nan]], [0, 0, -1, -1]))
    assert text.startswith("Noise (-1): 2 rows (50%)")
    assert text.splitlines()[1].split() == ["x0", "is", "missing", "100%", "50%"]


def gower(table):
    return gunjip.pairwise_distances(table, metric="gower")


USES = [gower, lambda table: gunjip.TableEncoder().fit_transform(table)]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("mark", ["NA", " NA", "", "?"])
def test_digits_among_marks_for_gaps_are_numbers(use, mark):
    held, clean = (
        pl.DataFrame({"mass": mass, "age": [1, 2, 3, 5]})
        for mass in (["3.5", mark, "4", "9"], [3.5, None, 4.0, 9.0])
    )
    assert_allclose(use(held), use(clean))


@pytest.mark.parametrize("use", USES)
def test_numbers_do_not_become_categories_in_silence(use):
    for form in ("{:,}", "${}", "{} g"):
        with pytest.warns(UserWarning, match="'mass'.* taken for categories"):
            use(pd.DataFrame({"mass": [form.format(m) for m in range(3000, 3030)], "age": 1}))
    with pytest.raises(ValueError, match=r"#DIV/0!.* row 30"):
        use(pd.DataFrame({"mass": [*map(str, range(30)), "#DIV/0!"], "age": 1}))


def test_under_hamming_a_dash_is_a_character():
    assert gunjip.pairwise_distances(["1-2", "1.2", "132"], metric="hamming")[0, 1] == 1 / 3


@pytest.mark.parametrize("use", USES)
def test_an_ordered_arrow_column_is_ranked(use):
    sizes = pd.Categorical(["L", "S", "M", "S"], ["S", "M", "L"], ordered=True)
    assert_allclose(use(pyarrow.table({"size": sizes})), use([[2], [0], [1], [0]]))
