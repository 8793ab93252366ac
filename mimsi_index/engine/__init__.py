"""One module a use case. Each joins the store, the neighbour search, the encoders and the learners."""
