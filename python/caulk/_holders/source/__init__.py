"""What the program's source says about a name: what stores into it, and what becomes of it."""
