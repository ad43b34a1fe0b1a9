"""This package runs sandboxes on several machines through Dask. The log and keys stay on the coordinator."""
