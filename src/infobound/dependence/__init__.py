"""Whether a table's rows can be taken for independent draws. `review.review_rows` is the one entry point."""
