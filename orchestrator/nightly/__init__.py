"""Running the same campaign night after night: what is new, what is fixed, and whether it is getting better."""
