"""Arrays in, arrays out: the numerical methods. Nothing here reads or writes."""
