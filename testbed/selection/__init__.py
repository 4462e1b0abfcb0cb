"""Traffic whose labelled rows were not chosen at random. Each module has its `SCENARIOS`."""
