"""The feature server beside `feast serve`."""
