"""Array kernels that several methods share."""
