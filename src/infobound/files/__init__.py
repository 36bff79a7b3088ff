"""Reading and writing tables, and the saved folder."""
