"""The machine and the process: instruction sets, threads, files and optional libraries."""
