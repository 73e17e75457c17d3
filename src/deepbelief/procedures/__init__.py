"""How each model is fitted and queried, as functions of records. No estimator is imported here."""
