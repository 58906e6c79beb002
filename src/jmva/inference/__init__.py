"""Tests on means, covariances and normality."""
