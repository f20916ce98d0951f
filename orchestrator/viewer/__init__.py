"""A local web page over a folder of runs. It only reads journals, and can ask a live run to stop."""
