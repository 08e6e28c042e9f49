import numpy as np

from tocsin.readings.baseline import Baseline


def test_young_thresholds_do_not_depend_on_the_order_of_the_sensors():
    rng = np.random.default_rng(0)
    values = 2 + rng.normal(0, 0.03, (120, 9)) + rng.normal(0, 0.1, 9)
    one, other = (
        Baseline(9, 60, 4).step(0, own, np.zeros(own.shape, bool)).limit
        for own in (values, values[:, ::-1])
    )
    np.testing.assert_allclose(one, other[:, ::-1], rtol=1e-5)
