"""A local web page over a folder of runs. It reads journals, can ask a live run to stop, and records reviews."""
