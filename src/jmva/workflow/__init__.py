"""Combining and assessing fits, through their shared interfaces alone."""
