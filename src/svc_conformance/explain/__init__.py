"""The `explain` command: the steps by which one row gets its label."""
