"""What learning row by row needs, in every kind."""
