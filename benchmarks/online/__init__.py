"""Loading and reading online stores, beside Feast."""
