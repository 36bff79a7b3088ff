"""Watching a certified code on new rows: one check, or a monitor of batch after batch."""
