"""Finding compilers and tools, and running them and the programs they build."""
