"""Use cases. Each owns its transaction and returns the document that the caller gets."""
