import json
import os
import signal
import socket

import naive
import numpy as np
import pandas as pd
import pytest

from kentroid import cluster_table
from kentroid.cli.main import main
from kentroid.data import remote
from kentroid.data.dask_placement import DaskPlacement
from kentroid.data.placement import Placement

X = naive.blobs(70_000, 3, 4, spread=30).round(3)


@pytest.fixture
def command(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, errors = capsys.readouterr()
        return errors if stop.value.code else json.loads(out)

    return command


def saved(form, folder):
    frame, path = pd.DataFrame(X, columns=["a", "b", "c"]), folder / f"rows.{form}"
    frame.iloc[5, 1] = frame.iloc[9] = np.nan
    if form == "npy":
        np.save(path, X.astype(np.float16))
    elif form == "folder":
        path.mkdir()
        frame[:30_000].to_parquet(path / "part-1.parquet")
        frame[30_000:].to_parquet(path / "part-2.parquet")
    else:
        getattr(frame, f"to_{form}")(path, index=False)
    return path


@pytest.mark.parametrize("form", ["csv", "npy", "parquet", "folder"])
def test_a_small_limit_changes_no_label(form, command, tmp_path, monkeypatch):
    path, model, outputs = saved(form, tmp_path), tmp_path / "model.json", [tmp_path / f"{n}.csv" for n in range(3)]
    expected = command("fit", path, "-k", 4, "--json", "--out", outputs[0])
    passes, assign = [], Placement.assign_blocks
    monkeypatch.setattr(Placement, "assign_blocks", lambda *arguments: passes.append(1) or assign(*arguments))
    found = command("fit", path, "-k", 4, "--json", "--out", outputs[1], "--model", model, "--memory", "2MB")
    assert passes
    assert (found["sizes"], found["sse"]) == (expected["sizes"], pytest.approx(expected["sse"]))
    assert command("predict", model, path, "--json", "--out", outputs[2], "--memory", "2MB")["sizes"] == found["sizes"]
    for output in outputs[1:]:
        pd.testing.assert_frame_equal(pd.read_csv(output), pd.read_csv(outputs[0]), rtol=1e-6)


def test_a_checkpoint_from_the_command_line(command, tmp_path):
    path, checkpoint = saved("csv", tmp_path), tmp_path / "fit.checkpoint"
    arguments = "fit", path, "--json", "--max-k", 6, "--checkpoint", checkpoint
    expected = command(*arguments)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert command(*arguments)["sizes"] == expected["sizes"]
    assert "from other data" in command(*arguments, "--exclude", "a")
    assert "its own name" in command(*arguments, "--out", checkpoint)
    assert "is an input" in command("fit", path, "--checkpoint", path)
    assert "such as 500MB" in command("fit", path, "--memory", "4")


def test_a_file_is_fitted_on_a_scheduler_that_loses_a_worker(client, tmp_path, monkeypatch):
    path, passes, assign = saved("parquet", tmp_path), [], DaskPlacement.assign_blocks

    def kill_on_the_second_pass(self, centers):
        passes.append(1)
        if len(passes) == 2:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        return assign(self, centers)

    monkeypatch.setattr(DaskPlacement, "assign_blocks", kill_on_the_second_pass)
    found = cluster_table(path, 4, scheduler=client.scheduler.address)
    assert len(passes) > 2
    np.testing.assert_array_equal(found.labels, cluster_table(path, 4).labels)


def test_a_scheduler_that_is_not_there(command, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PATIENCE", 0.2)
    with socket.socket() as closed:  # Holds a port on which nothing listens.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot reach a Dask scheduler" in command("fit", saved("npy", tmp_path), "--scheduler", address)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "nonsense://", "tcp://127.0.0.1:port"])
def test_an_improper_address_is_refused(address, command, tmp_path):
    assert "address looks like" in command("fit", saved("npy", tmp_path), "--scheduler", address)
