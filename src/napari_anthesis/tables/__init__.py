"""Tables as people and spreadsheets save them, and tables that are safe to open."""
