"""The learned policies of both levels, and their files. They play in NumPy."""
