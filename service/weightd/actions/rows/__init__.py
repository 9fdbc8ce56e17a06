"""Reading, listing, relabelling and erasing a model's rows."""
