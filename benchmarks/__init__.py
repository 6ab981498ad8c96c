"""streamest beside its peers, in one run. `make bench` prints the tables that stand in the docs."""
