"""Methods that learn from scenarios, as scikit-learn estimators.

A window of readings is an array [window, sensor, row], with NaN where a sensor is off.
"""

from tocsin.release.trained.bayes import BayesLocalizer
from tocsin.release.trained.detectors import MatchedDetector, OneClassDetector, ThresholdDetector
from tocsin.release.trained.features import Features
from tocsin.release.trained.markov import MarkovLocalizer
from tocsin.release.trained.svm import SvmLocalizer

__all__ = [
    "BayesLocalizer",
    "Features",
    "MarkovLocalizer",
    "MatchedDetector",
    "OneClassDetector",
    "SvmLocalizer",
    "ThresholdDetector",
]
