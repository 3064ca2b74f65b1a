"""Splits, cross-validation and the figures that describe a map."""
