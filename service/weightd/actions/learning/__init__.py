"""Teaching rows to a version, and taking them back."""
