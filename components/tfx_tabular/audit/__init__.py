"""TabularAudit: proves that the served features are the trained ones, and looks for faults in the data."""
