"""Running jobs in an environment, for every kind of run. The scripts of those jobs are files here."""
