"""Programs that do what the authors of a table ran, from its settings and with no weights."""
