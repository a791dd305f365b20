"""Turns the table of MPI procedures in abi/table into each language's bindings."""
