"""Request bodies and files to rows, and rows to files."""
