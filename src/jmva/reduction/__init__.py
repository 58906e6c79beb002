"""Reducing dimension."""
