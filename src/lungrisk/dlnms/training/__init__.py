"""Training DLNMS networks. `settings` and `splits` need no torch; the rest does."""
