"""The inputs that networks get from a table, chosen on training rows alone."""
