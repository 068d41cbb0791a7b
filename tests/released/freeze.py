"""Write what a release saves into a folder named after it. Run it once, with that release installed.

    python tests/released/freeze.py

`expected.json` holds that release's own answers, which every later one must repeat from the files.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import kentroid
from kentroid import KMeans, MiniBatchKMeans

HERE = Path(__file__).parent


def rows():
    return np.loadtxt(HERE / "rows.csv", delimiter=",", skiprows=1)


def estimators(X):
    frame = pd.DataFrame(X, columns=list("abc"))
    return {
        "kmeans-unfitted": KMeans(4, init=X[:4], max_iter=7, memory_limit="1GB"),
        "kmeans": KMeans(3, random_state=0).fit(X),
        "kmeans-frame": KMeans(3, random_state=np.random.default_rng(0), record=True)
        .set_output(transform="pandas")
        .fit(frame.astype("f4")),
        "kmeans-cosine": KMeans("auto", metric="cosine", random_state=np.random.RandomState(0)).fit(X),
        "kmeans-limited": KMeans(4, size_max=16, random_state=0).fit(X),
        "minibatch-unfitted": MiniBatchKMeans(3, batch_size=20),
        "minibatch": MiniBatchKMeans(3, batch_size=20, random_state=0).fit(X),
        "minibatch-partly": MiniBatchKMeans(3, random_state=0).partial_fit(X[:20]).partial_fit(X[20:40]),
    }


def main():
    folder, X, expected = HERE / kentroid.__version__, rows(), {}
    folder.mkdir(exist_ok=True)
    for name, model in estimators(X).items():
        kentroid.save(model, folder / f"{name}.json")
        public = {key: value for key, value in vars(model).items() if key.endswith("_") and key != "steps_"}
        expected[name] = {key: np.asarray(value).tolist() for key, value in public.items()}
        if name in ("kmeans-frame", "minibatch-partly"):
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        if name == "minibatch-partly":
            expected["minibatch-continued"] = model.partial_fit(X[40:]).cluster_centers_.tolist()
    tables = {
        "table": (HERE / "shops.csv", {}),
        "table-categories": (HERE / "shops.csv", {"columns": "sales,weight,region", "log": "sales", "missing": "x"}),
        "table-vectors": (HERE / "shops.csv", {"columns": "vector", "metric": "cosine"}),
        "table-array": (X, {}),
    }
    for name, (source, options) in tables.items():
        result = kentroid.cluster_table(source, 3, **({"exclude": "vector"} if name == "table" else options))
        result.save_model(folder / f"{name}.json")
        expected[name] = {"labels": result.labels.tolist(), "distances": result.distances.tolist()}
    model = KMeans(4, init=X[:4], tol=0, checkpoint=folder / "fit.checkpoint").fit(X)
    expected["checkpoint"] = model.labels_.tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
