"""Sources of feature history, by the kind of store that holds them."""
