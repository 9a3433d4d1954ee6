"""Saved fits. Nothing here knows an estimator's classes."""
