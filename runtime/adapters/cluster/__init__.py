"""Sandboxes on several machines, through Dask. The log and the keys stay on the coordinator."""
