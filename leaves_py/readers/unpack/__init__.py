"""Codecs and containers."""
