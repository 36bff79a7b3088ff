"""Speed beside peers, and the figures in docs/figures.md."""

# In that page's order. The other modules here are what these share.
BENCHMARKS = (
    "power",
    "shares",
    "bound",
    "decoders",
    "tables",
    "scorecards",
    "hiding",
    "monitoring",
    "embeddings",
    "dependence",
    "trees",
    "curve",
    "clustering",
    "intervals",
    "certificates",
    "posterior",
    "neural",
    "students",
    "distillation",
    "reading",
    "scaling",
)
