"""What every method shares: inputs, precision, status, results and their summaries."""
