"""What people have said: the log, the subjects that it is about, and the count of their votes."""
