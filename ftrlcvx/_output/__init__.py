"""What every layer shares to write files, progress bars, tables and figures."""
