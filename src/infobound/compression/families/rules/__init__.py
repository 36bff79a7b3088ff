"""Rule lists, and the search for them."""
