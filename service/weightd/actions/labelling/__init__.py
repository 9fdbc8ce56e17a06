"""The labelling loop: rows to label next, the topics of the pool, and suspect labels."""
