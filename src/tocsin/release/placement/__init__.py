"""Where to put sensors, how many are needed, and what they will still miss."""
