import numpy as np

from tocsin.readings.baseline import Baseline
from tocsin.readings.channel import PEERS
from tocsin.readings.quality import hits_of


def test_a_large_young_network_hits_only_where_there_is_gas():
    rng, sensors = np.random.default_rng(0), 5 * PEERS + 3
    values = 2 + rng.normal(0, 0.03, (60, sensors)) + rng.normal(0, 0.1, sensors)
    values[30:, -1] += 3
    hits = hits_of(Baseline(sensors, 60, 4).step(0, values, np.zeros(values.shape, bool)).flags)
    assert hits[30:, -1].all()
    assert hits.sum() == 30
