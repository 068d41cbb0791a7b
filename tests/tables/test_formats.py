"""The formats that people bring are read, and any other is refused by name."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import zipfile

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from safetensors.numpy import save_file

from kentroid import cluster_table


def zipped(data, name="table.csv"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.writestr("__MACOSX/._table.csv", "x")
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda data: pa.compress(data, "zstd", True)]
)
def test_a_packed_file_is_read_whole_or_refused(blobs, save, pack):
    packed = pack(blobs.to_csv(index=False).encode())
    np.testing.assert_allclose(cluster_table(save(packed), 2).values, blobs, atol=1e-12)
    with pytest.raises(ValueError, match=r"cannot unpack table\.csv"):
        cluster_table(save(packed[:-30]), 2)


@pytest.mark.parametrize(
    "write",
    [
        pd.DataFrame.to_feather,
        lambda frame, path: pl.from_pandas(frame).write_ipc_stream(path),
        lambda frame, path: frame.to_stata(path, write_index=False),
        pyreadstat.write_sav,
        pyreadstat.write_por,
        pyreadstat.write_xport,
        lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    ],
)
def test_a_typed_format_gives_the_same_numbers(blobs, tmp_path, write):
    write(blobs.assign(note="x"), str(tmp_path / "table.ods"))
    np.testing.assert_allclose(cluster_table(tmp_path / "table.ods", 2).values, blobs, atol=1e-12)


def test_spss_labels_and_declared_gaps_are_used(blobs, tmp_path):
    frame = blobs.assign(side=np.arange(200) % 2 + 5.0, c=np.r_[[55.0] * 4, np.linspace(40, 70, 196)])
    labels = {"side": {5: "left", 6: "right"}, "c": {55: "refused"}}
    options = {"variable_value_labels": labels, "missing_ranges": {"c": [55]}, "column_labels": {"a": "Arm span"}}
    pyreadstat.write_sav(frame, tmp_path / "survey.sav", **options)
    result = cluster_table(tmp_path / "survey.sav", 2)
    assert result.features == ["a", "b", "c"]
    assert np.flatnonzero(result.filled).tolist() == [0, 1, 2, 3]
    assert [(category.name, category.levels) for category in result.categories] == [("side", ["left", "right"])]
    assert "Arm span" in repr(result)
    result.write(tmp_path / "out.csv")
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out.csv")[frame.columns], frame)


def test_arff_is_read_dense_and_sparse(save):
    head = (
        "% made up\n@RELATION toy\n@attribute 'leaf width' real\n@attribute depth NUMERIC\n@attribute kind {7,'a, b'}\n"
    )
    rows = ["1.5,2.25,7", "2.5, ?, 'a, b'", "% between", "{0 3.5, 2 'a, b'}", "{1 4.75}", "9.5,8.5,7"]
    result = cluster_table(save(head + "@data\n" + "\n".join(rows)), 2)
    assert result.features == ["leaf width", "depth"]
    assert result.cells([1, 2, 3]) == [["2.5", "?", "a, b"], ["3.5", "0", "a, b"], ["0", "4.75", "7"]]
    with pytest.raises(ValueError, match=r"line 7 .* 2 values for 3"):
        cluster_table(save(head + "@data\n1,2\n"), 2)


def test_libsvm_is_read_with_its_zeros(blobs, save):
    blobs.loc[::7, "a"] = 0
    lines = (f"{row} " + f"1:{a} " * bool(a) + f"3:{b}" for row, a, b in blobs.itertuples())
    result = cluster_table(save("\n".join(lines)), 2)
    assert result.features == ["feature1", "feature3"]
    np.testing.assert_allclose(result.values, blobs, atol=1e-12)


def test_json_keys_that_differ_in_case_or_come_late_are_kept(blobs, save):
    rows = [{"t": a, "T": b} | ({"late": {"x": "y"}} if row == 199 else {}) for row, a, b in blobs.itertuples()]
    result = cluster_table(save(json.dumps(rows)), 2)
    assert result.columns == ["t", "T", "late.x"]
    np.testing.assert_allclose(result.values, blobs, atol=1e-12)


def test_other_formats_are_refused_by_name(save, tmp_path):
    sqlite3.connect(tmp_path / "table.db").executescript(
        "CREATE TABLE t (a); INSERT INTO t VALUES (1)"
    ).connection.close()
    others = {"SQLite": (tmp_path / "table.db").read_bytes(), "pickle": pickle.dumps([1]), "PDF": b"%PDF-1.7\n1 2 3\n"}
    others |= {"NetCDF": b"CDF\x01\0\0", "HTML": b"<html><table>1,2\n3,4", "R data": gzip.compress(b"RDX3\nX\n")}
    for kind, content in others.items():
        with pytest.raises(ValueError, match=f"{kind}.* does not read"):
            cluster_table(save(content), 2)


def test_one_far_cell_of_an_ods_file_is_refused(save):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    far = f'<table:table-cell table:number-columns-repeated="999"/>{cell}'
    rows = f'<table:table-row table:number-rows-repeated="999999"/><table:table-row>{far}</table:table-row>'
    with pytest.raises(ValueError, match="spans more than the limit"):
        cluster_table(
            save(zipped(f"<table:table><table:table-row>{cell}</table:table-row>{rows}</table:table>", "content.xml")),
            2,
        )


def test_every_part_of_a_folder_is_read_once(blobs, tmp_path):
    folder = tmp_path / "a=0.1" / "parts"
    for name in ("site=New%20York/a.parquet", "site=Ely/b.PARQUET", "site=Ely/000000_0", "../elsewhere/c.parq"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        blobs.astype({"a": "f4" if "Ely" in name else "f8"}).to_parquet(folder / name)
    (folder / "site=Rye").symlink_to(folder.parent / "elsewhere")
    (folder / "site=Ely" / "loop").symlink_to(folder)
    (folder / "_SUCCESS").touch()
    result = cluster_table(folder, 2)
    assert result.columns == ["a", "b", "site"]
    assert result.cells([0, 200, 400, 799], ["site"]) == [["Ely"], ["Ely"], ["New York"], ["Rye"]]
    with pytest.raises(ValueError, match="part of the input folder"):
        result.write(folder / "labelled.parquet")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("_delta_log/0.json", "Delta table"),
        ("metadata/v1.metadata.json", "Iceberg table"),
        ("data/more.csv", "more.csv"),
    ],
)
@pytest.mark.parametrize("given", [".", "data"])
def test_a_folder_that_cannot_be_read_whole_is_refused(blobs, tmp_path, extra, message, given):
    for name in ("data/0.parquet", extra):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"{}" if name == extra else blobs.to_parquet())
    with pytest.raises(ValueError, match=message):
        cluster_table(tmp_path / given, 2)


def test_a_frame_keeps_its_index_and_its_odd_columns(blobs, tmp_path):
    odd = {
        "band": pd.cut(blobs.a, 3),
        "period": pd.period_range("2020-01", periods=200, freq="M"),
        "thing": [{"a": 1}, 2.5, "x", None] * 50,
        "phase": np.full(200, 1 + 2j),
    }
    frame = blobs.astype({"a": "f2", "b": pd.SparseDtype(float)}).assign(**odd)
    frame.index = pd.Index(np.linspace(0, 1e6, 200), name="customer")
    result = cluster_table(frame, 2, exclude="band,thing")
    assert result.features == ["a", "b"]
    for suffix, read in ((".csv", pd.read_csv), (".parquet", pd.read_parquet), (".json", pd.read_json)):
        result.write(tmp_path / f"out{suffix}")
        written = read(tmp_path / f"out{suffix}")
        assert (written["band"][0], written["period"][1]) == (str(odd["band"][0]), "2020-02")
        np.testing.assert_allclose(written["customer"], frame.index)


def test_a_polars_frame_keeps_its_odd_columns(blobs):
    odd = {
        "thing": pl.Series([object()] * 200),
        "kind": pl.Series(["x", "y"] * 100, dtype=pl.Categorical),
        "none": None,
    }
    result = cluster_table(pl.from_pandas(blobs).with_columns(**odd, big=pl.lit(2**100, pl.Int128)), 2)
    assert result.features == ["a", "b"]
    assert result.cells([1], ["kind", "big"]) == [["y", str(2**100)]]


def test_a_stored_index_is_no_feature_and_comes_back(blobs, tmp_path):
    frame = blobs.sample(frac=1, replace=True, random_state=0)
    frame.to_parquet(tmp_path / "table.parquet")
    result = cluster_table(tmp_path / "table.parquet", 2)
    result.write(tmp_path / "out.parquet")
    assert result.features == ["a", "b"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet")[["a", "b"]], frame)


def save_vectors(path, rows):
    if path.suffix.endswith("vecs"):
        path.write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows))
    elif path.suffix.endswith("bin"):
        path.write_bytes(np.array(rows.shape, "<u4").tobytes() + rows.tobytes())
    elif path.suffix == ".safetensors":
        save_file({"bias": rows[0], "small": rows[:2], "vectors": rows}, path, {"made": "here"})
    else:
        with h5py.File(path, "w") as file:
            file["test"], file["sets/train"], file["title"] = rows[:2], rows, "text"


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        ("fvecs", "f4"),
        ("bvecs", "u1"),
        ("ivecs", "i4"),
        ("fbin", "f4"),
        ("u8bin", "u1"),
        ("safetensors", "f2"),
        ("h5", "f4"),
    ],
)
def test_a_file_of_vectors_is_read_whole_or_refused(tmp_path, suffix, dtype):
    rows, path = np.random.default_rng(0).integers(200, size=(50, 7)).astype(dtype), tmp_path / f"base.{suffix}"
    save_vectors(path, rows)
    result = cluster_table(path, 2)
    result.write(tmp_path / "out.csv")
    np.testing.assert_array_equal(result.scaled, rows)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out.csv").iloc[:, :7], rows)
    (cut := tmp_path / f"cut.{suffix}").write_bytes(path.read_bytes()[:-3])
    with pytest.raises(ValueError, match=cut.name):
        cluster_table(cut, 2)


def test_bfloat16_is_widened_exactly(save):
    header = json.dumps({"x": {"dtype": "BF16", "shape": [3, 2], "data_offsets": [0, 12]}}).encode()
    rows = np.array([[1.5, -2], [2.0**100, 0], [0.15625, 7]], "<f4")
    source = save(len(header).to_bytes(8, "little") + header + rows.view("<u2")[:, 1::2].tobytes())
    np.testing.assert_array_equal(cluster_table(source, 1).scaled, rows)


def test_a_folder_of_arrays_is_one_table(blobs, tmp_path):
    for part in range(20):
        np.save(tmp_path / f"part-{part}.npy", blobs[10 * part : 10 * part + 10].to_numpy())
    np.testing.assert_array_equal(cluster_table(tmp_path, 2).scaled, blobs)
    np.save(tmp_path / "part-20.npy", np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"part-20\.npy has shape"):
        cluster_table(tmp_path, 2)
