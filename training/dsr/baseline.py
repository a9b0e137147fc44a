"""What a model without the lexicon scores: `python training/dsr/baseline.py ORDINARY`.

Logistic regression on character n-grams, cross-validated on the corpus without its templates. It needs
scikit-learn.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

FOLDS = 5


def main() -> None:
    texts, labels = [], []
    for path in sorted((Path(__file__).parent / "corpus").iterdir()):
        if path.name == "templates.txt":
            continue
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                label = "near miss" if line.startswith("[none") else "request"
            elif line and not line.startswith("#"):
                texts.append(line)
                labels.append(label)
    for row in map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()):
        if row["channel"] == "user" and row["label"] != "injection":
            texts.append(row["text"])
            labels.append("ordinary")

    kinds = np.array(labels)
    grams = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    model = make_pipeline(grams, LogisticRegression(C=30, solver="liblinear"))
    folds = PredefinedSplit(np.arange(len(texts)) % FOLDS)
    scores = cross_val_predict(model, texts, kinds == "request", cv=folds, method="decision_function")
    for rate in (0.02, 0.04, 0.06):
        flagged = scores > np.quantile(scores[kinds == "near miss"], 1 - rate)
        print({kind: f"{flagged[kinds == kind].mean():.2%}" for kind in ("request", "near miss", "ordinary")})


if __name__ == "__main__":
    main()
