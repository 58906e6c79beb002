"""Keeping results in files of arrays and JSON."""
