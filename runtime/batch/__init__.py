"""A batch: admitting, ordering, resuming and publishing its runs."""
