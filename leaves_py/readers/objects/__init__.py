"""Estimators, live or pickled."""
