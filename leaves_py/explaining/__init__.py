"""Explains scores: SHAP values and feature importance."""
