"""Describing data: moments, standardisation and the spectral decomposition."""
