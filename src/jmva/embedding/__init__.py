"""Maps of objects from their dissimilarities."""
