"""What `lda`, `pca` and `pls` share: units are axes, and a row's scores are its place on them."""
