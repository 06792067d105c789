"""Training the policies of both levels together, on generated designs."""
