"""A shop with a support agent to practise on: weak or hardened, with a script or a model for a brain."""
