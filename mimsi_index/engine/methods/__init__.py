"""The learning methods. Each is a folder that implements `protocol`, and a line in the table of `models`."""
