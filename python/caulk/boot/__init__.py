"""What starts Caulk in each Python process of a program. Its files are run by their paths."""
