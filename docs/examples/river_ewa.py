"""river's EWARegressor as a function from losses to weights: Hedge, with learning_rate for eta."""

from river import base, ensemble, optim


class Column(base.Regressor):
    """An expert that forecasts one feature."""

    def __init__(self, index):
        self.index = index

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.index]


def ewa(losses, *, eta):
    """Under the absolute loss, a forecast l >= 0 of the outcome 0 loses l."""
    experts = [Column(index) for index in range(losses.shape[1])]
    model = ensemble.EWARegressor(experts, loss=optim.losses.Absolute(), learning_rate=eta)
    rows = [list(model.weights)]
    for row in losses.tolist():
        model.learn_one(dict(enumerate(row)), 0.0)
        rows.append(list(model.weights))
    return rows


def ewa_from_round_2(losses, *, eta):
    """The same with the first row put right, to see what lies behind that fault."""
    d = losses.shape[1]
    return [[1 / d] * d, *ewa(losses, eta=eta)[1:]]
