"""The experiments of Locke and Paschalidis (2015), and a harder test across simulators."""

from tocsin.studies.release.study import FILES, ReleaseStudy, study_release

__all__ = ["FILES", "ReleaseStudy", "study_release"]
