"""The benchmark's peers must give our features, or its times would mean nothing."""

import pytest

from benchmarks import native, tables


@pytest.mark.heavy
@pytest.mark.parametrize("table", [tables.census, tables.clicks])
def test_every_peer_gives_the_same_features(table, tmp_path, monkeypatch, capsys):
    for module in (tables, native):
        monkeypatch.setattr(module, "FOLDER", tmp_path)
    native.beside_peers("Small", table(20_000), rounds=1)
    printed = capsys.readouterr().out
    assert all(f"| {name} |" in printed for name in native.PEERS)
    with pytest.raises(AssertionError):
        native.check_equal(table(20_000).path.with_suffix(".parquet"), tmp_path / "polars_parse.parquet")
