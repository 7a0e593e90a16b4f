"""Finding wrong labels: from a CSV of `text` and `label` to the suspects' places, worst first."""

from sides import CORES, Work
from sides.classification import _pipeline, _read

FOLDS = 5
PEER_C = 4  # with wrong labels, more precise than 1 or 20


def jaxnlp_audit(path: str) -> Work:
    from jaxnlp import classify

    examples = _read(path)

    def audit() -> list[int]:
        return [each.index for each in classify.cross_validate(*examples, folds=FOLDS).suspects]

    return Work(audit, output=list)


def cleanlab_audit(kind: str, path: str) -> Work:
    """cleanlab's documented recipe: out-of-fold probabilities, then `find_label_issues`."""
    import numpy as np
    from cleanlab.filter import find_label_issues
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    texts, labels = _read(path)
    numbers = np.unique(labels, return_inverse=True)[1]
    pipeline = _pipeline(kind, 0).set_params(logisticregression__C=PEER_C)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)

    def audit() -> list[int]:
        probabilities = cross_val_predict(
            pipeline, texts, numbers, cv=folds, method="predict_proba", n_jobs=CORES
        )
        ranked = find_label_issues(
            numbers, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
        )
        return ranked.tolist()

    return Work(audit, output=list)
