"""Files, folders, pandas objects, Yahoo, samples and synthetic markets, read into prices."""
