"""One kind of decoder a file. Each has an `offer`, which `plans.DECODERS` lists."""
