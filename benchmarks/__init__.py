"""Speed beside peers, and the figures quoted in the docs."""
