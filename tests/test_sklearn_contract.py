"""Every estimator that takes a table passes scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import deepbelief as db

NETWORK = {"layers": [16], "n_epochs": 60, "n_networks": 1, "learning_rate": 0.02}
ESTIMATORS = [
    db.RBM(4, n_epochs=2),
    db.DenoisingAutoencoder(4, n_epochs=2),
    db.DBN([4, 4], n_epochs=2),
    db.DBNClassifier(**NETWORK),
    db.DBNRegressor(**NETWORK, pretrain=False),
    db.PriorKnowledgeClassifier(db.DBNClassifier(**NETWORK, pretrain=False)),
    db.NADE(4, n_epochs=2, n_orderings=1),
    db.MADE(4, n_epochs=2, n_orderings=2),
    db.BernoulliMixture(2, n_epochs=2),
    db.DocNADE(4, n_epochs=2),
    db.SupDocNADEClassifier(16, n_epochs=30, learning_rate=0.02),
]
for each in ESTIMATORS:
    each.set_params(random_state=0)


def excused(estimator):
    reason = "Minibatches of repeated rows differ from those of weighted rows."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_contract(estimator, check):
    check(estimator)
