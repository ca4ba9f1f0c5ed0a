"""The command line. Each command is a module whose `main(args)` returns the exit status."""
